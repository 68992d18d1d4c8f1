//! `ergscope cc` among compilers and build systems.

use std::fs;
use std::path::Path;

use crate::support::{ERGSCOPE, Scratch, rig, skip, succeed, text};
use crate::{COMPILERS, build, calls, cc, source};

const HOOK: &str = "__cyg_profile_func_enter";

fn has(scratch: &Scratch, compiler: &str) -> bool {
    let is_there = scratch.command(compiler).arg("--version").output().is_ok();
    if !is_there {
        skip(&format!("{compiler} is not installed"));
    }
    is_there
}

fn has_hooks(file: &Path) -> bool {
    text(&fs::read(file).unwrap()).contains(HOOK)
}

#[test]
fn questions_and_preprocessing_get_the_compilers_own_answers() {
    let scratch = Scratch::new();
    fs::write(
        scratch.path("a.c"),
        "#include <stddef.h>\nint f(void) { return X; }",
    )
    .unwrap();
    for compiler in COMPILERS {
        for words in [
            "--version",
            "--help",
            "-dumpversion",
            "-print-prog-name=ld",
            "-qversion",
            "",
            "-E a.c",
            "-E -dM -x c /dev/null",
            "-M a.c",
            "-fsyntax-only a.c",
            "-c a.c",
            "-c missing.c",
        ] {
            let mut plain = scratch.command(compiler);
            let plain = plain.args(words.split_whitespace()).output().unwrap();
            let wrapped = cc(&scratch, &format!("{compiler} {words}"))
                .output()
                .unwrap();
            assert_eq!(wrapped, plain, "{compiler} {words}");
        }
    }
}

#[test]
fn an_unmeasured_program_runs_and_writes_nothing() {
    let scratch = Scratch::new();
    let output = succeed(scratch.command(&calls()[0]).arg("recursive"));
    assert_eq!(
        (text(&output.stdout), text(&output.stderr)),
        ("196418\n".into(), "".into())
    );
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}

#[test]
fn separate_steps_response_files_and_assembly_raise_no_warning() {
    let scratch = Scratch::new();
    fs::copy(source("calls.c"), scratch.path("my calls.c")).unwrap();
    fs::write(scratch.path("outer.rsp"), "-Werror @inner.rsp 'my calls.c'").unwrap();
    fs::write(scratch.path("inner.rsp"), "\"-c\"\r\n-o calls.o").unwrap();
    fs::write(
        scratch.path("empty.s"),
        ".section .note.GNU-stack,\"\",%progbits\n",
    )
    .unwrap();
    for compiler in COMPILERS {
        for words in [
            "@outer.rsp",
            "-Werror -c empty.s",
            "-Werror calls.o empty.o -o app",
        ] {
            let output = succeed(&mut cc(&scratch, &format!("{compiler} {words}")));
            assert_eq!(text(&output.stderr), "");
        }
        assert_eq!(scratch.measure(&[], "./app", &["nested"]).visits("leaf"), 7);
    }
}

#[test]
fn it_is_a_compiler_for_make() {
    let scratch = Scratch::new();
    fs::copy(source("calls.c"), scratch.path("calls.c")).unwrap();
    fs::write(
        scratch.path("Makefile"),
        "CFLAGS = -O2 -MMD\ncalls: calls.o\n",
    )
    .unwrap();
    succeed(scratch.command("make").arg(format!("CC={ERGSCOPE} cc cc")));
    assert_eq!(
        scratch.measure(&[], "./calls", &["nested"]).visits("leaf"),
        7
    );
}

#[test]
fn it_is_a_launcher_for_cmake_even_without_the_link_step() {
    let scratch = Scratch::new();
    let project = "cmake_minimum_required(VERSION 3.17)\nproject(app C)\n\
        add_library(plugin SHARED plugin.c)\ntarget_compile_definitions(plugin PRIVATE NAME=inner)\n\
        add_executable(app app.c)\ntarget_link_libraries(app plugin)\n";
    fs::write(scratch.path("CMakeLists.txt"), project).unwrap();
    fs::write(
        scratch.path("app.c"),
        "void entry(void);\nint main(void) { entry(); }",
    )
    .unwrap();
    fs::copy(source("plugin.c"), scratch.path("plugin.c")).unwrap();
    let launcher = format!("-DCMAKE_C_COMPILER_LAUNCHER={ERGSCOPE};cc");
    succeed(scratch.command("cmake").args(["-B", "build", &launcher]));
    succeed(scratch.command("cmake").args(["--build", "build"]));
    let report = scratch.measure(&[], "build/app", &[]);
    assert_eq!(report.path("main/entry/inner")["visits"], 2);
}

#[test]
fn fortran_gets_its_names_and_the_module() {
    let scratch = Scratch::new();
    for compiler in ["gfortran", "flang-new-19"]
        .into_iter()
        .filter(|it| has(&scratch, it))
    {
        let program = build(
            &scratch,
            &format!("{compiler} -cpp -DX -Werror"),
            "solver.f90",
        );
        let report = scratch.measure(&[], program, &[]);
        assert_eq!(report.visits("heat::step"), 5, "{compiler}");
        assert!(
            report
                .paths()
                .iter()
                .any(|it| it.ends_with("/rounds/heat::step"))
        );
        report.assert_clean();
        succeed(cc(&scratch, &format!("{compiler} -O2 -c")).arg(source("solver.f90")));
        assert!(has_hooks(&scratch.path("solver.o")));
    }
}

#[test]
fn an_mpi_wrapper_is_asked_what_it_wraps() {
    let scratch = Scratch::new();
    if !has(&scratch, "mpicc.mpich") {
        return;
    }
    for (words, flag) in [("", "-functions "), ("-cc=clang-19", "-after-inlining ")] {
        let output = succeed(&mut cc(
            &scratch,
            &format!("--dry-run mpicc.mpich {words} -c a.c"),
        ));
        assert!(text(&output.stdout).contains(flag));
    }
    let program = build(&scratch, "mpicc.mpich -O2", "calls.c");
    assert_eq!(scratch.measure(&[], program, &["nested"]).visits("leaf"), 7);
}

#[test]
fn hip_gets_hooks_on_the_host_alone() {
    let scratch = Scratch::new();
    let hip = "clang++-19 -x hip -nogpuinc -nogpulib --offload-arch=gfx90a -O1 -Werror -S";
    succeed(cc(&scratch, &format!("{hip} -save-temps")).arg(source("kernel.cu")));
    let files = fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|it| it.unwrap().path());
    let assembly = files.filter(|file| file.extension().is_some_and(|it| it == "s"));
    let mut hooked: Vec<_> = assembly
        .map(|file| (file.to_string_lossy().contains("gfx90a"), has_hooks(&file)))
        .collect();
    hooked.sort();
    hooked.dedup();
    assert_eq!(hooked, [(false, true), (true, false)]);
}

#[test]
fn nvcc_gets_hooks_on_the_host_alone() {
    let scratch = Scratch::new();
    let Some(rig) = rig("nvcc") else { return };
    let words = format!(
        "{0}/bin/nvcc -keep -L {0}/lib",
        rig.join("nvidia/cu13").display()
    );
    let program = build(&scratch, &words, "kernel.cu");
    assert!(!has_hooks(&scratch.path("kernel.ptx")));
    assert_eq!(
        scratch.measure(&[], program, &[]).paths(),
        ["main", "main/both(int)"]
    );
}

#[test]
fn what_cannot_be_instrumented_is_said() {
    let scratch = Scratch::new();
    scratch.script("oddcc", "#!/bin/sh\necho Odd C 1.0\n");
    fs::write(scratch.path("a.c"), "int main(void) {}").unwrap();
    for (words, status, said) in [
        ("./oddcc -c a.c", 2, "-finstrument-functions"),
        ("no-such-cc -c a.c", 127, "no-such-cc"),
        ("a.c", 127, "give a compiler first"),
        ("gcc -static a.c", 0, "static program cannot be measured"),
    ] {
        let output = cc(&scratch, words).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{words}");
        assert!(text(&output.stderr).contains(said), "{words}");
    }
}
