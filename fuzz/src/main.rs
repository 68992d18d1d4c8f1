//! The libFuzzer binary. `FUZZ_TARGET` chooses what it fuzzes.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(init: ergscope_fuzz::start(), |input: &[u8]| ergscope_fuzz::run(input));

fuzz_mutator!(|room: &mut [u8], bytes: usize, most: usize, seed: u32| {
    ergscope_fuzz::mutate(&mut room[..most.max(bytes)], bytes, seed)
        .filter(|&bytes| bytes <= most)
        .unwrap_or_else(|| fuzzer_mutate(room, bytes, most))
});
