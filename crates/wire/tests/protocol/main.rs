//! Has loom play the shared-memory protocol's own source in every order that memory allows.

#[allow(dead_code, reason = "each width uses a part")]
mod atomic;
#[allow(dead_code, reason = "the models need no accessor")]
#[path = "../../src/block.rs"]
mod block;
mod models;
#[allow(dead_code, reason = "the models need no accessor")]
#[path = "../../src/names.rs"]
mod names;

use std::panic;

use ergscope_wire::record;

use atomic::{ORDERED, WEAKENED};

/// Panics if any model fails.
fn play_all() {
    for model in models::ALL {
        let mut loom = loom::model::Builder::new();
        loom.preemption_bound.get_or_insert(3);
        loom.check(model);
    }
}

/// How often the protocol's code, past its imports, asks for an acquire or a release.
fn orderings_in_source() -> usize {
    let sources = [
        include_str!("../../src/block.rs"),
        include_str!("../../src/names.rs"),
    ];
    let lines = sources.into_iter().flat_map(str::lines);
    let code = lines.filter(|line| !line.starts_with("use "));
    let words = code.flat_map(|line| line.split(|it: char| !it.is_alphabetic()));
    let orderings = ["Acquire", "Release", "AcqRel", "SeqCst"];
    words.filter(|word| orderings.contains(word)).count()
}

#[test]
fn the_protocol_holds_and_fails_if_any_one_ordering_is_weakened() {
    play_all();
    assert!(models::HAS_MISSED_A_BLOCK.get() && models::HAS_REUSED_A_BLOCK.get());
    let places = ORDERED.take();
    assert_eq!(places.len(), orderings_in_source(), "{places:#?}");

    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let is_needless = |&place: &_| {
        WEAKENED.set(Some(place));
        panic::catch_unwind(play_all).is_ok()
    };
    let needless: Vec<_> = places.iter().copied().filter(is_needless).collect();
    panic::set_hook(hook);
    assert!(needless.is_empty(), "no model needs {needless:#?}");
    println!("each of {} orderings is needed", places.len());
}
