//! Profiles of more nodes than are fitted.

use serde_json::Value;

use crate::cluster::{Cluster, PATHS, RANKS_A_NODE, name};
use crate::node_file::MS;
use crate::support::{RUN, Report, Scratch, assert_near, number, succeed, text};

const LAGGARD: (u32, usize) = (4321, 42);

fn cluster(nodes: usize) -> Cluster {
    Cluster {
        nodes,
        length_ns: 300 * MS,
        laggard: LAGGARD,
    }
}

fn in_tree(report: &Report, region: usize) -> &Value {
    report.path(&format!(
        "main/{}/{}",
        name(region / 10 * 10 + 1),
        name(region)
    ))
}

#[test]
fn thousands_of_ranks_have_exact_times_and_joules_within_their_intervals() {
    let (scratch, nodes) = (Scratch::new(), 700);
    let truth = cluster(nodes).write(&scratch.path(RUN));
    let report = scratch.report(&[]);
    assert_eq!(report["run"]["ranks"], nodes as u32 * RANKS_A_NODE);
    report.assert_warns("nodes_sampled", &["of the 700 nodes", "--fit-all-nodes"]);
    let total_j = number(&report["energy"]["total_j"]);
    assert_near(total_j, truth.joules.iter().sum(), 0.1);
    assert_near(number(&report.region("main")["energy_j"]), total_j, 1.0);

    let leaves = (2..PATHS).filter(|region| region % 10 != 1);
    let mut errors = Vec::new();
    let holds = |&region: &usize| {
        let row = report.region(&name(region));
        assert_near(number(&row["exclusive_s"]), truth.seconds[region], 1e-3);
        errors.push((number(&row["energy_j"]) / truth.joules[region] - 1.0).abs());
        (number(&row["energy_low_j"])..number(&row["energy_high_j"]))
            .contains(&truth.joules[region])
    };
    let held = leaves.clone().filter(holds).count();
    // The regions run in lockstep, so single ones are far off, and their intervals say so.
    errors.sort_by(f64::total_cmp);
    let median = errors[errors.len() / 2];
    println!(
        "{held} of {} intervals hold; median error {median}",
        errors.len()
    );
    assert!(median < 0.1, "{median}");
    assert!(
        held * 10 >= leaves.count() * 9,
        "only {held} intervals hold"
    );

    let row = in_tree(&report, LAGGARD.1);
    assert_eq!(row["slowest_rank"], LAGGARD.0);
    let alone = scratch.report(&["--ranks", &LAGGARD.0.to_string()]);
    let (most_s, least_s) = (number(&row["rank_max_s"]), number(&row["rank_min_s"]));
    assert_near(alone.seconds(&name(LAGGARD.1)), most_s, 1e-3);
    assert!(least_s > 0.0 && least_s < number(&row["rank_avg_s"]));
    assert!(alone.region("main")["energy_j"].is_number());
    assert_eq!(alone.warnings("nodes_sampled"), [""; 0]);
}

#[test]
fn a_sample_of_nodes_changes_no_time_count_or_total() {
    let scratch = Scratch::new();
    let small = Cluster {
        length_ns: 40 * MS,
        ..cluster(66)
    };
    small.write(&scratch.path(RUN));
    let (sampled, whole) = (scratch.report(&[]), scratch.report(&["--fit-all-nodes"]));
    assert_eq!(sampled.warnings("nodes_sampled").len(), 1);
    assert_eq!(whole.warnings("nodes_sampled").len(), 0);
    assert_eq!(sampled["run"], whole["run"]);
    assert_eq!(sampled.paths(), whole.paths());
    let total_j = |report: &Report| number(&report["energy"]["total_j"]);
    assert_near(total_j(&sampled), total_j(&whole), 1e-3);
    for path in whole.paths() {
        let (ours, theirs) = (sampled.path(&path), whole.path(&path));
        for field in ["visits", "threads"] {
            assert_eq!(ours[field], theirs[field], "{path}");
        }
        for field in ["inclusive_s", "rank_max_s"] {
            assert_near(number(&ours[field]), number(&theirs[field]), 1e-3);
        }
    }

    let energy = succeed(scratch.ergscope().args(["report", RUN, "--view", "energy"]));
    let energy = text(&energy.stdout);
    let of_packages = energy.lines().filter(|line| line.contains("package-0"));
    assert!(of_packages.count() < 10, "{energy}");
}
