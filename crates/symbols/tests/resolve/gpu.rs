//! AMD's code objects, and cubins from nvcc and Triton.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use ergscope_model::Location;
use ergscope_symbols::{GpuOffset, Unreadable, resolve_gpu};

use crate::{Build, assert_has_chain, chain, has, source};

const HOT: &str = "_Z3hotIfEvPT_";
const IN_HOT: [(&str, &str); 3] = [
    ("inner(float)", "inner"),
    ("middle(float)", "middle calls inner"),
    ("void hot<float>(float*)", "hot calls middle"),
];
const IN_APART: [(&str, &str); 2] = [
    ("inner(float)", "inner"),
    ("apart(float)", "apart calls inner"),
];
const HIP: &str = "clang++-19 -x hip -nogpuinc -nogpulib --cuda-device-only -O2 $CODE/kernels.cu";

/// Without the instructions' text, and without offsets that lie outside the code.
pub fn over(code: &[u8], function: Option<&str>) -> Result<Vec<Location>, Unreadable> {
    let offsets = (0..16 << 10).step_by(4);
    let offsets = Vec::from_iter(offsets.map(|offset| GpuOffset { function, offset }));
    let found = resolve_gpu(code, &offsets, Instant::now())?;
    Ok(found.into_iter().flatten().collect())
}

fn has_clang() -> bool {
    has(&["clang++-19", "ld.lld-19", "llvm-objdump-19"])
}

#[test]
fn code_objects_have_lines_and_inlined_calls() {
    if !has_clang() {
        return;
    }
    let build = Build::new();
    for flags in [
        "--offload-arch=gfx90a -g --no-gpu-bundle-output",
        "--offload-arch=gfx942 -g --no-gpu-bundle-output",
        "--offload-arch=gfx942 -g",
    ] {
        build.sh(&format!("{HIP} {flags} -o code"));
        let found = over(&fs::read(build.path("code")).unwrap(), None).unwrap();
        assert_has_chain(&found, "kernels.cu", &IN_HOT);
        assert_has_chain(&found, "kernels.cu", &IN_APART);
    }
    build.sh(&format!("{HIP} --offload-arch=gfx90a,gfx942 -o code"));
    let either = over(&fs::read(build.path("code")).unwrap(), None);
    assert_eq!(either, Err(Unreadable::Malformed));
}

#[test]
fn a_code_object_without_lines_has_names_offsets_and_instructions() {
    if !has_clang() {
        return;
    }
    let build = Build::new();
    let listing = build.sh(&format!(
        "{HIP} --offload-arch=gfx90a --no-gpu-bundle-output -o code; llvm-strip-19 code
         llvm-objdump-19 --disassemble-symbols=cool code"
    ));
    let address = |wanted: &str| {
        let line = listing.lines().find(|line| line.contains(wanted)).unwrap();
        let mut words = line.split([' ', ':']).filter(|word| word.len() >= 12);
        words
            .find_map(|it| u64::from_str_radix(it, 16).ok())
            .unwrap()
    };
    let (function, offset) = (None, address("global_store_dword"));
    let code = fs::read(build.path("code")).unwrap();
    let patience = Instant::now() + Duration::from_secs(120);
    let found = resolve_gpu(&code, &[GpuOffset { function, offset }], patience).unwrap();
    let found = found[0].as_ref().unwrap();
    assert_eq!(chain(found), [("cool", 0)]);
    assert_eq!(found.offset, offset - address("<cool>"));
    let text = found.instruction.as_deref().unwrap();
    assert!(text.starts_with("global_store_dword v"), "{text}");
}

/// The folder of nvcc and nvdisasm.
fn toolkit() -> Option<String> {
    let rig = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("nvcc-rig");
    let bin = rig.join("nvidia/cu13/bin").display().to_string();
    has(&[&format!("{bin}/nvcc")]).then_some(bin)
}

#[test]
fn cubins_have_lines_and_inlined_calls() {
    let Some(bin) = toolkit() else { return };
    let build = Build::new();
    for (flags, apart) in [
        ("-arch=sm_90 -lineinfo", HOT),
        ("-arch=sm_75 -lineinfo", HOT),
        ("-arch=sm_100 -lineinfo", HOT),
        ("-arch=sm_80 -lineinfo -rdc=true", "_Z5apartf"),
        ("-arch=sm_90 -G", "_Z5apartf"),
    ] {
        println!("{flags}");
        let listing = build.sh(&format!(
            "{bin}/nvcc {flags} -cubin $CODE/kernels.cu -o code; {bin}/nvdisasm -c -gi code"
        ));
        let code = fs::read(build.path("code")).unwrap();
        assert_has_chain(&over(&code, Some(HOT)).unwrap(), "kernels.cu", &IN_HOT);
        assert_has_chain(&over(&code, Some(apart)).unwrap(), "kernels.cu", &IN_APART);
        if flags.contains("-lineinfo") {
            assert_agrees_with(&listing, &code);
        }
    }
}

/// `nvdisasm -gi` puts the lines of a call chain, the innermost first, before their instructions.
fn assert_agrees_with(listing: &str, code: &[u8]) {
    let (mut function, mut lines, mut is_used) = (None, Vec::<u32>::new(), false);
    let (mut offsets, mut wanted) = (Vec::new(), Vec::new());
    for text in listing.lines().map(str::trim) {
        if let Some(name) = text.strip_prefix(".text.") {
            function = name.strip_suffix(':');
            lines.clear();
        } else if text.starts_with('$') {
            lines.clear();
        } else if let Some((_, rest)) = text.split_once("\", line ") {
            if std::mem::take(&mut is_used) {
                lines.clear();
            }
            lines.push(rest.split(' ').next().unwrap().parse().unwrap());
        } else if let Some((offset, _)) = text.strip_prefix("/*").and_then(|it| it.split_once('*'))
        {
            let offset = u64::from_str_radix(offset, 16).unwrap();
            offsets.push(GpuOffset { function, offset });
            wanted.push(lines.clone());
            is_used = true;
        }
    }
    assert!(offsets.len() > 100);
    let found = resolve_gpu(code, &offsets, Instant::now()).unwrap();
    for ((found, wanted), at) in found.into_iter().zip(wanted).zip(offsets) {
        let lines = found.unwrap().frames.into_iter().filter_map(|it| it.line);
        assert_eq!(Vec::from_iter(lines), wanted, "{at:x?}");
    }
}

#[test]
fn a_cubin_without_lines_has_names_and_offsets() {
    let Some(bin) = toolkit() else { return };
    let build = Build::new();
    build.sh(&format!(
        "{bin}/nvcc -arch=sm_90 -cubin $CODE/kernels.cu -o code"
    ));
    let code = fs::read(build.path("code")).unwrap();
    let found = over(&code, Some(HOT)).unwrap();
    assert_eq!(chain(&found[8]), [("void hot<float>(float*)", 0)]);
    assert_eq!(found[8].offset, 32);
    let is_apart = |it: &&Location| chain(it) == [("apart(float)", 0)];
    assert_eq!(found.iter().find(is_apart).unwrap().offset, 0);
    for unknown in [None, Some("absent")] {
        assert_eq!(over(&code, unknown), Ok(vec![]));
    }
}

/// Triton gives every inlined function the name of the kernel.
#[test]
fn tritons_cubins_have_python_lines() {
    let [square, call] = ["square", "norm calls square"].map(|at| crate::line("norm.py", at));
    for (name, wanted) in [
        ("triton-3.3.1.cubin", &[("norm", square)][..]),
        ("triton-3.9.0.cubin", &[("norm", square), ("norm", call)]),
    ] {
        let found = over(&fs::read(source(name)).unwrap(), Some("norm")).unwrap();
        let chains = Vec::from_iter(found.iter().map(chain));
        let at = chains.iter().position(|chain| chain == wanted);
        let at = at.unwrap_or_else(|| panic!("{name}: {chains:?}"));
        assert!(
            found[at].frames[0]
                .file
                .as_ref()
                .unwrap()
                .ends_with("/norm.py")
        );
    }
}
