//! Folded stacks.

use super::*;

fn stacks(scratch: &Scratch, arguments: &[&str]) -> (Vec<(String, f64)>, String) {
    let notes = export(scratch, arguments, "folded", "stacks");
    let lines = fs::read_to_string(scratch.path("stacks")).unwrap();
    let lines = lines.lines().map(|line| line.rsplit_once(' ').unwrap());
    let stacks = lines.map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap()));
    (stacks.collect(), notes)
}

#[test]
fn each_stack_has_its_own_nanoseconds_or_microjoules() {
    let scratch = Scratch::new();
    let input = awkward(&scratch);
    let report = report(&scratch, &input);
    for (weight, key, unit) in [
        ("time", "exclusive_s", 1e9),
        ("energy", "exclusive_energy_j", 1e6),
    ] {
        let (found, notes) = stacks(&scratch, &[&input[..], &["--weight", weight]].concat());
        assert_eq!(found.len(), AWKWARD_NAMES.len());
        for (depth, (stack, weight)) in found.iter().enumerate() {
            let names = AWKWARD_NAMES[..=depth]
                .iter()
                .map(|it| it.replace(';', ":"));
            assert_eq!(*stack, Vec::from_iter(names).join(";"));
            assert_near(weight / unit, number(&report["tree"][depth][key]), 1e-4);
        }
        assert!(
            notes.contains("left out of folded: the timeline"),
            "{notes}"
        );
        assert!(notes.contains("semicolons"), "{notes}");
    }
}

#[test]
fn unknown_joules_are_left_out_and_never_made_up() {
    let scratch = Scratch::new();
    let (found, notes) = stacks(&scratch, &[&training(), "--weight", "energy"]);
    let energy = &report(&scratch, &[&training()])["energy"];
    let joules = number(&energy["total_j"]) - number(&energy["unattributed_j"]);
    assert_near(found.iter().map(|it| it.1 / 1e6).sum(), joules, 1e-4);
    assert!(notes.contains("stacks whose joules are unknown"), "{notes}");

    let table = awkward(&scratch)[0];
    let message = refusal(&scratch, &[table, "--to=folded", "--weight=energy", "-o-"]);
    assert!(message.contains("--sensor"), "{message}");
}

#[test]
fn a_program_without_regions_gives_its_sampled_stacks() {
    let scratch = Scratch::new();
    let busy = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
    let report = scratch.measure(&["--sample-hz", "1000"], "sh", &["-c", busy]);
    let seconds = rows(&report["samples"])
        .iter()
        .map(|it| number(&it["self_s"]));
    let (found, _) = stacks(&scratch, &[RUN]);
    assert_near(found.iter().map(|it| it.1 / 1e9).sum(), seconds.sum(), 0.01);
    assert!(found.iter().any(|it| it.0.contains(';')));
}
