//! Options that do not go together, or that need another.

use crate::support::{RUN, Scratch, text};

#[test]
fn what_cannot_be_done_is_refused_before_the_program_starts() {
    let scratch = Scratch::new();
    for (options, words) in [
        ("--gpu-counters A --pc-sampling", "a run of its own"),
        ("--pc-sampling=Host_Trap --separate", "a run of its own"),
        ("--pc-sampling=often", "stochastic, host-trap"),
        ("--pc-interval 0", "above zero"),
        ("--kernels gemm(", "regular expression"),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        let output = scratch.run(&options).arg("true").output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert!(text(&output.stderr).contains(words), "{output:?}");
        assert!(!scratch.path(RUN).exists());
    }
}

#[test]
fn an_option_that_does_nothing_says_so() {
    let report = Scratch::new().measure(&["--kernels", "gemm", "--pc-interval", "9"], "true", &[]);
    report.assert_warns("not_measured", &["--kernels", "needs --gpu-counters"]);
    report.assert_warns("not_measured", &["--pc-interval", "needs --pc-sampling"]);
}
