//! Executables and libraries, however they were built and whatever became of them.

use std::ops::Range;

use ergscope_model::{Location, Module};
use ergscope_symbols::{Unreadable, demangle, functions, resolve, vdso};

use crate::{Build, assert_has_chain, chain, has};

const IN_C: [(&str, &str); 3] = [
    ("inner", "inner"),
    ("middle", "middle calls inner"),
    ("hidden", "hidden calls middle"),
];

/// The bytes of the first function whose symbol holds `part`, by `nm`.
fn span(build: &Build, file: &str, part: &str) -> Range<u64> {
    let listing = build.sh(&format!("nm -S --defined-only {file} | grep -v cold"));
    let line = listing.lines().find(|line| line.contains(part)).unwrap();
    let mut numbers = line.split(' ').map(|it| u64::from_str_radix(it, 16));
    let start = numbers.next().unwrap().unwrap();
    start..start + numbers.next().unwrap().unwrap()
}

fn over(module: &Module, span: Range<u64>) -> Vec<Location> {
    resolve(module, &Vec::from_iter(span)).unwrap()
}

/// Compiles `app`, then runs `after` on it, and resolves the function `hidden`.
fn hidden(compile: &str, after: &str) -> Vec<Location> {
    let build = Build::new();
    build.sh(&format!("{compile} -O2 $CODE/work.c -o app"));
    let span = span(&build, "app", "hidden");
    build.sh(after);
    over(&build.module("app"), span)
}

#[test]
fn inlined_calls_are_found_in_every_kind_of_build() {
    for compile in [
        "cc -g -fPIE -pie",
        "cc -g -no-pie",
        "cc -g -shared -fPIC",
        "cc -gdwarf-4 -Wl,--build-id=none",
        "cc -g -gz=zlib",
        "cc -g -gz=zlib-gnu",
        "cc -g -gsplit-dwarf",
        "cc -gdwarf-4 -gsplit-dwarf",
        "cc -g -flto",
    ] {
        println!("{compile}");
        assert_has_chain(&hidden(compile, ""), "work.c", &IN_C);
    }
}

#[test]
fn separate_debug_files_are_found() {
    if !has(&["dwz", "llvm-dwp-19", "llvm-objcopy-19", "clang-19"]) {
        return;
    }
    let split = "objcopy --only-keep-debug app app.debug; strip app
                 objcopy --add-gnu-debuglink=app.debug app";
    let shared = "cp app twin; dwz -m common.debug -M common.debug app twin
                  readelf -S app | grep -q gnu_debugaltlink";
    for (compile, after) in [
        ("cc -g", split.to_owned()),
        ("cc -g -Wl,--build-id=none", split.to_owned()),
        (
            "cc -g",
            format!("{split}; mkdir .debug; mv app.debug .debug"),
        ),
        ("cc -g", format!("{shared}; {split}")),
        (
            "clang-19 -g",
            "llvm-objcopy-19 --compress-debug-sections=zstd app".to_owned(),
        ),
        (
            "clang-19 -g -gsplit-dwarf",
            "llvm-dwp-19 *.dwo -o app.dwp; rm *.dwo".to_owned(),
        ),
    ] {
        println!("{compile}; {after}");
        assert_has_chain(&hidden(compile, &after), "work.c", &IN_C);
    }
}

#[test]
fn another_builds_debug_file_is_not_read() {
    for compile in ["cc -g", "cc -g -Wl,--build-id=none"] {
        let after = format!(
            "objcopy --only-keep-debug app app.debug; strip app
             objcopy --add-gnu-debuglink=app.debug app
             {compile} -O1 $CODE/work.c -o app.debug"
        );
        for location in hidden(compile, &after) {
            let [(name, 0)] = chain(&location)[..] else {
                panic!("{location:?}")
            };
            assert!(name.starts_with("app+0x"), "{name}");
        }
    }
}

#[test]
fn a_stripped_function_is_named_by_its_start() {
    let build = Build::new();
    build.sh("cc -O2 -shared -fPIC $CODE/work.c -o lib.so");
    let [hidden, solve] = ["hidden", "solve"].map(|name| span(&build, "lib.so", name));
    build.sh("strip lib.so");
    let module = build.module("lib.so");
    let name = format!("lib.so+{:#x}", hidden.start);
    for (span, name) in [(hidden, &*name), (solve, "solve")] {
        for (offset, location) in over(&module, span).iter().enumerate() {
            assert_eq!(chain(location), [(name, 0)]);
            assert_eq!(location.offset, offset as u64);
        }
    }
    for outside in resolve(&module, &[0, 1 << 40, u64::MAX]).unwrap() {
        assert_eq!((outside.symbol, outside.frames), (None, vec![]));
    }
}

#[test]
fn a_rebuilt_or_deleted_binary_is_never_misread() {
    for id in ["sha1", "none"] {
        let build = Build::new();
        let compile = format!("cc -g -Wl,--build-id={id} $CODE/work.c -o app");
        build.sh(&format!("{compile} -O2; touch -d '1 hour ago' app"));
        let (module, span) = (build.module("app"), span(&build, "app", "hidden"));
        assert_has_chain(&over(&module, span.clone()), "work.c", &IN_C);
        for (change, cause) in [
            (format!("{compile} -O1"), Unreadable::Changed),
            ("echo text >app".to_owned(), Unreadable::Malformed),
            ("rm app".to_owned(), Unreadable::Missing),
        ] {
            build.sh(&change);
            assert_eq!(resolve(&module, &[span.start]), Err(cause));
        }
        build.sh("mkfifo app");
        let refused = resolve(&module, &[span.start]);
        assert!(matches!(refused, Err(Unreadable::Refused(_))));
    }
}

#[test]
fn names_are_those_that_were_written() {
    let in_cpp = hidden("c++ -g -x c++", "");
    assert!((in_cpp.iter()).all(|it| chain(it).last().unwrap().0 == "physics::hidden(int)"));

    let build = Build::new();
    build.sh("rustc -g -O -Cpanic=abort $CODE/work.rs -o rust.so");
    let in_rust = over(&build.module("rust.so"), span(&build, "rust.so", "solve"));
    let wanted = [
        ("work::physics::inner", "inner"),
        ("work::physics::solve", "solve calls inner"),
    ];
    assert_has_chain(&in_rust, "work.rs", &wanted);

    if has(&["gfortran"]) {
        build.sh("gfortran -g -O2 -shared -fPIC $CODE/work.f90 -o heat.so");
        for (name, part) in [("heat::step", "step"), ("relax", "relax")] {
            let found = over(&build.module("heat.so"), span(&build, "heat.so", part));
            assert_has_chain(&found, "work.f90", &[(name, part)]);
        }
    }
}

/// A linker that discards a function leaves its lines behind, at address 0.
#[test]
fn discarded_code_lends_no_lines_to_what_is_kept() {
    let build = Build::new();
    build.sh(
        "(echo 'extern volatile double sink; void unused(void) {'
          seq -f 'sink = %g;' 2000; echo '}') >unused.c
         echo 'void bare(void) {}' >bare.c; cc -c bare.c
         cc -g -O2 -ffunction-sections -Wl,--gc-sections,-u,bare unused.c $CODE/work.c bare.o -o app",
    );
    let module = build.module("app");
    assert_has_chain(
        &over(&module, span(&build, "app", "hidden")),
        "work.c",
        &IN_C,
    );
    for location in over(&module, span(&build, "app", "bare")) {
        assert_eq!(chain(&location), [("bare", 0)]);
    }
}

#[test]
fn stubs_have_the_names_that_objdump_gives_them() {
    let mut variants = vec![("cc", "objdump"), ("cc -Wl,-z,now", "objdump")];
    if cfg!(target_arch = "x86_64") {
        variants.push(("cc -fcf-protection -Wl,-z,ibtplt", "objdump"));
    }
    if has(&["clang-19", "ld.lld-19", "llvm-objdump-19"]) {
        let arm = "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld-19 -nostdlib";
        variants.push((arm, "llvm-objdump-19"));
    }
    for (compile, objdump) in variants {
        let build = Build::new();
        let listing = build.sh(&format!(
            "echo 'void a(void), b(void); void c(void) {{ a(); b(); }}' >calls.c
             {compile} -shared -fPIC calls.c -o lib.so; {objdump} -d lib.so | grep '@plt>:'"
        ));
        assert!(listing.contains("<b@plt>"), "{listing}");
        for (address, name) in listing.lines().filter_map(|line| line.split_once(" <")) {
            let address = u64::from_str_radix(address, 16).unwrap();
            for location in over(&build.module("lib.so"), address..address + 8) {
                assert_eq!(chain(&location), [(name.trim_end_matches(">:"), 0)]);
            }
        }
    }
}

#[test]
fn the_vdso_is_read_if_it_is_this_kernels() {
    let (module, _) = vdso().unwrap();
    let all = functions(&module).unwrap();
    let is_clock = |it: &&ergscope_symbols::Function| it.symbol.ends_with("clock_gettime");
    let clock = all.iter().find(is_clock).unwrap();
    let found = resolve(&module, &[clock.address]).unwrap();
    assert_eq!(chain(&found[0]).last().unwrap().0, clock.symbol);

    let another = Module::with_build_id(&module.path, &[7; 20]);
    let found = resolve(&another, &[clock.address]);
    assert_eq!(found, Err(Unreadable::Changed));
}

#[test]
fn every_byte_of_a_program_agrees_with_llvm() {
    if !has(&["llvm-symbolizer-19", "clang++-19"]) {
        return;
    }
    for compile in ["c++ -g", "c++ -gdwarf-4 -flto", "clang++-19 -g"] {
        let build = Build::new();
        build.sh(&format!("{compile} -O2 $CODE/templates.cpp -o app"));
        let module = build.module("app");
        let all = functions(&module).unwrap();
        let spans = all.iter().map(|it| it.address..it.address + it.bytes);
        let addresses: Vec<u64> = spans.flatten().collect();
        let listed: String = addresses.iter().map(|it| format!("{it:#x}\n")).collect();
        std::fs::write(build.path("addresses"), listed).unwrap();
        let theirs = build.sh("llvm-symbolizer-19 --no-demangle --basenames -e app <addresses");
        let theirs: Vec<_> = theirs.split_terminator("\n\n").collect();
        assert!(theirs.len() == addresses.len() && theirs.len() > 2000);

        let found = resolve(&module, &addresses).unwrap();
        for ((ours, theirs), address) in found.iter().zip(theirs).zip(addresses) {
            let theirs: Vec<_> = theirs.lines().collect();
            assert_eq!(
                2 * ours.frames.len(),
                theirs.len(),
                "{compile} {address:#x}"
            );
            let mut names = Vec::new();
            for (frame, theirs) in ours.frames.iter().zip(theirs.chunks(2)) {
                let file = frame.file.as_deref().and_then(|it| it.rsplit('/').next());
                let place = file.zip(frame.line).map(|it| format!("{}:{}", it.0, it.1));
                let wanted = theirs[1].rsplit_once(':').map(|it| it.0);
                let wanted = wanted.filter(|place| !place.ends_with(":0"));
                assert_eq!(place.as_deref(), wanted, "{compile} {address:#x}");
                names.push((&*frame.function, theirs[0]));
            }
            // The real function's name is the symbol table's.
            names.pop();
            let (ours, theirs): (Vec<_>, Vec<_>) = names.into_iter().unzip();
            if address % 16 == 0 {
                assert_eq!(ours, demangle(&theirs), "{compile} {address:#x}");
            }
        }
    }
}
