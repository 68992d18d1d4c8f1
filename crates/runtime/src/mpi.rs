//! What the MPI adapter needs in order to read the clock only twice a call.

use ergscope_wire::mpi::{MPI_WORDS, payload_words};
use ergscope_wire::record::Op;

use crate::regions::checked;
use crate::thread::{quickly, with_lane};

pub extern "C" fn enter_timed(name: u32) -> u64 {
    #[cold]
    #[inline(never)]
    fn slowly(name: u32) -> u64 {
        let ticks = with_lane(|lane, _| {
            lane.enter(name);
            lane.last_ticks()
        });
        ticks.unwrap_or(0)
    }
    let (name, mut ticks) = (checked(name), 0);
    let is_done = quickly(|lane| {
        let is_done = lane.enter_quickly(name);
        ticks = lane.last_ticks();
        is_done
    });
    if is_done { ticks } else { slowly(name) }
}

pub extern "C" fn record(argument: u32, words: &[u64; MPI_WORDS]) {
    #[cold]
    #[inline(never)]
    fn slowly(argument: u32, words: &[u64; MPI_WORDS]) {
        with_lane(|lane, _| lane.append_words(Op::Mpi, argument, words.iter().copied()));
    }
    let len = payload_words(argument);
    if !quickly(|lane| lane.append_words_quickly(Op::Mpi, argument, words, len)) {
        slowly(argument, words);
    }
}
