//! A damaged file gives an error or fewer names, and never a panic.

use std::fs;

use ergscope_symbols::resolve;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{Build, gpu, source};

fn with_damage(file: &[u8], read: impl Fn(&[u8])) {
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let byte = prop_oneof![Just(0xff), any::<u8>()];
    let changes = prop::collection::vec((any::<Index>(), byte), 1..40);
    let result = TestRunner::new(config).run(&changes, |changes| {
        let mut file = file.to_vec();
        for (at, byte) in changes {
            *at.get_mut(&mut file) = byte;
        }
        read(&file);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn a_damaged_cubin() {
    for name in ["triton-3.3.1.cubin", "triton-3.9.0.cubin"] {
        with_damage(&fs::read(source(name)).unwrap(), |code| {
            for location in gpu::over(code, Some("norm")).unwrap_or_default() {
                assert!(location.frames.iter().all(|frame| frame.line != Some(0)));
            }
        });
    }
}

#[test]
fn a_damaged_library() {
    let build = Build::new();
    build.sh("cc -g -O2 -shared -fPIC -Wl,-z,noseparate-code $CODE/work.c -o lib.so");
    let addresses = Vec::from_iter((0..0x1000).step_by(8));
    with_damage(&fs::read(build.path("lib.so")).unwrap(), |file| {
        fs::write(build.path("lib.so"), file).unwrap();
        if let Ok(found) = resolve(&build.module("lib.so"), &addresses) {
            assert_eq!(found.len(), addresses.len());
        }
    });
}
