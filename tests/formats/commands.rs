//! Runs `report` on any input.

use crate::support::*;

#[track_caller]
pub fn report(scratch: &Scratch, arguments: &[&str]) -> Report {
    Report::of(
        scratch
            .ergscope()
            .args(["report", "--json"])
            .args(arguments),
    )
}

#[track_caller]
pub fn assert_refused(scratch: &Scratch, inputs: &[&str], words: &[&str]) {
    let output = scratch.ergscope().arg("report").args(inputs).output();
    let output = output.unwrap();
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{words:?}: {message}");
    assert!(output.stdout.is_empty());
    assert!(words.iter().all(|it| message.contains(it)), "{message}");
}
