//! Real GPUs. The truth is each kernel looped alone.

use crate::recordings::{BOTH, COUNTER, Recordings, large};
use crate::support::number;
use crate::verdict::{Figure, worst};
use crate::{assert_conserved, assert_covered, assert_lockstep, assert_within};

#[test]
fn a_wandering_mix_is_resolved_with_or_without_the_power_samples() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let both = recordings.nvidia("drift", BOTH);
    assert_within(&both.figures, 3.0);
    assert!(worst(&both.figures, Figure::margin) <= 5.0);
    assert!(both.groups().is_empty());
    assert_conserved(&both);
    assert_within(&recordings.nvidia("drift", COUNTER).figures, 5.0);
}

#[test]
fn a_solvers_pair_in_lockstep_is_named_and_the_rest_is_resolved() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let phases = recordings.nvidia("phases", BOTH);
    assert_lockstep(&phases, &["triad", "l2_sum"]);
    assert_within(&phases.separable(), 3.0);
}

#[test]
fn pauses_tell_a_fixed_order_apart() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    assert_within(&recordings.nvidia("paused", BOTH).figures, 15.0);
}

/// `fma32` really draws more beside other work than alone; `docs/attribution.md` has the figures.
#[test]
fn two_streams_are_told_apart() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let mut figures = large(&recordings.nvidia("streams", BOTH).figures);
    let fma32 = figures
        .extract_if(.., |it| it.name == "fma32")
        .next()
        .unwrap();
    assert_within(&figures, 15.0);
    assert!(
        fma32.error() < fma32.off(fma32.truth.integrated),
        "{fma32:?}"
    );
}

/// `streams` has a truth only above idle, where a report gives no interval.
#[test]
fn the_intervals_hold_the_truths() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let names = ["drift", "phases", "paused"];
    assert_covered(
        &names
            .map(|name| recordings.nvidia(name, BOTH).figures)
            .concat(),
    );
}

#[test]
fn hpl_has_its_long_kernels_resolved_and_its_short_ones_left_open() {
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let report = recordings.frontier_hpl();
    let kernels = report["gpu"]["kernels"].as_array().unwrap();
    let width = |kernel: &serde_json::Value| {
        (number(&kernel["energy_high_j"]) - number(&kernel["energy_low_j"]))
            / number(&kernel["energy_j"])
    };
    assert!(width(&kernels[0]) < 0.2, "{:#}", kernels[0]);
    let shortest = kernels.iter().rfind(|kernel| !kernel["energy_j"].is_null());
    assert!(width(shortest.unwrap()) > 0.5, "{shortest:#?}");
}

/// `heavy_kernel` idles for its first 1.4 s, which a clock that is late by as much would mimic.
#[test]
fn a_long_kernel_with_phases_has_what_its_counter_rose_by() {
    /// The log counts 15.3 µJ where the hardware counts 2⁻¹⁶ J.
    const UNIT: f64 = 15.3e-6 * 65536.0;
    let Some(recordings) = Recordings::find() else {
        return;
    };
    let report = recordings.mi300();
    for (name, rise_j) in [("heavy", 1837.5 * UNIT), ("light", 1116.3 * UNIT)] {
        let kernel = report.region(&format!("{name}_kernel(float*, float const*)"));
        let interval = number(&kernel["energy_low_j"])..number(&kernel["energy_high_j"]);
        assert!(interval.contains(&rise_j), "{kernel:#}");
        assert_eq!(kernel["energy_method"], "integrated");
    }
    report.assert_warns("poor_fit", &["gpu-0", "measured while it ran"]);
}
