//! Parquet in DuckDB, and the recipes of `docs/scale.md` in their engines.

use serde_json::json;

use super::*;
use crate::cluster::Cluster;
use crate::oracles::Oracles;

const EVENTS: &str = "select name, sum(visits) visits, sum(exclusive_ns) / 1e9 exclusive_s, \
                      sum(end_ns - start_ns) / 1e9 inclusive_s from events group by name";
const PROFILE: &str = "select name, sum(visits) visits, sum(exclusive_s) exclusive_s, \
                       sum(inclusive_s) filter (not recursive) inclusive_s, \
                       sum(energy_j) filter (not recursive) energy_j, \
                       sum(exclusive_energy_j) exclusive_energy_j from profile group by name";
const JOULES: &str = "select (select sum(energy_j) from power where counted) power_j, \
                      (select sum(energy_j) from nodes) nodes_j";
const TIMES: [&str; 3] = ["visits", "exclusive_s", "inclusive_s"];

#[track_caller]
fn ask(scratch: &Scratch, input: &[&str], queries: &[&str]) -> Option<Value> {
    let oracles = Oracles::find()?;
    export(scratch, input, "parquet", "run.parquet");
    Some(oracles.ask(scratch, "export/engines.py", &[&["sql"], queries].concat()))
}

#[track_caller]
fn assert_profile(found: &Value, report: &Report) {
    assert_regions(rows(found), report, &TIMES);
    assert_regions(rows(found), report, &["energy_j", "exclusive_energy_j"]);
}

#[test]
fn duckdb_gets_the_reports_times_and_joules() {
    let (scratch, training) = (Scratch::new(), training());
    write_job(&scratch);
    let narrowed = [RUN, "--ranks=1-2", "--region=solve", "--since=0.1s"];
    for input in [&[&*training][..], &awkward(&scratch), &[RUN], &narrowed] {
        let Some(found) = ask(&scratch, input, &[EVENTS, PROFILE, JOULES]) else {
            return;
        };
        let report = report(&scratch, input);
        assert_regions(rows(&found[0]), &report, &TIMES);
        assert_profile(&found[1], &report);
        for key in ["power_j", "nodes_j"] {
            let joules = number(&report["energy"]["total_j"]);
            assert_near(number(&found[2][0][key]), joules, 0.01);
        }
    }
}

#[test]
fn a_profile_has_each_ranks_share() {
    let scratch = Scratch::new();
    let cluster = Cluster {
        nodes: 2,
        length_ns: 500 * MS,
        laggard: (11, 5),
    };
    cluster.write(&scratch.path(RUN));
    let main = "select rank, node, inclusive_s from profile where path = 'main' order by rank";
    let laggard = "select max_by(rank, exclusive_energy_j) rank from profile \
                   where path = 'main/phase_0/solver::stage_5'";
    let Some(found) = ask(&scratch, &[RUN], &[PROFILE, EVENTS, main, laggard]) else {
        return;
    };
    assert_profile(&found[0], &scratch.report(&[]));
    assert_eq!(found[1], json!([]));
    assert_eq!(rows(&found[2]).len(), 16);
    for (rank, row) in rows(&found[2]).iter().enumerate() {
        assert_eq!(row["node"], format!("n0000{}", rank / 8));
        assert_near(number(&row["inclusive_s"]), 0.5, 1e-4);
    }
    assert_eq!(found[3][0]["rank"], 11);
}

#[test]
fn every_message_lies_in_its_call() {
    let scratch = Scratch::new();
    write_job(&scratch);
    let joined = "select messages.kind, count(*) n from messages \
                  join events using (rank, tid, name, start_ns, end_ns) group by 1 order by 1";
    let Some(found) = ask(&scratch, &[RUN], &[joined]) else {
        return;
    };
    let expected = ["collective", "receive", "send"].map(|kind| json!({"kind": kind, "n": 240}));
    assert_eq!(found[0], json!(expected));
}

fn lose_a_node(scratch: &Scratch) {
    let file = scratch.path("run.erg/node-n00000.ergs");
    let mut writer = ergscope_store::Writer::reopen(&file).unwrap();
    writer.fact(&ergscope_model::Fact::Files { count: 3 });
    writer.flush().unwrap();
    fs::remove_file(scratch.path("run.erg/node-n00001.ergs")).unwrap();
}

#[test]
fn lost_nodes_and_launch_shapes_are_told() {
    let scratch = Scratch::new();
    write_job(&scratch);
    assert!(!export(&scratch, &[RUN], "parquet", "out").contains("node files"));
    lose_a_node(&scratch);
    let notes = export(&scratch, &[RUN], "parquet", "out");
    assert!(notes.contains("3 node files and now has 2"), "{notes}");

    let kernel = json!({"traceEvents": [{
        "ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 5,
        "args": {"device": 0, "stream": 7, "grid": [2, 1, 1], "block": [32, 1, 1]},
    }]});
    fs::write(scratch.path("kernel.json"), kernel.to_string()).unwrap();
    for (format, is_lost) in [("parquet", true), ("chrome", false)] {
        let notes = export(&scratch, &["kernel.json"], format, format);
        assert_eq!(notes.contains("launch shapes"), is_lost, "{notes}");
    }
}

#[test]
fn shards_tell_of_lost_nodes_but_not_of_each_others() {
    for is_lost in [false, true] {
        let scratch = Scratch::new();
        write_job(&scratch);
        if is_lost {
            lose_a_node(&scratch);
        }
        for shard in ["--shard=0/2", "--shard=1/2"] {
            let saving = ["report", RUN, shard, "--for-export", "-o", "shards"];
            succeed(scratch.ergscope().args(saving));
        }
        let first = [RUN, "--shard=0/2"];
        for (input, format) in [
            (&first[..], "parquet"),
            (&first, "chrome"),
            (&first, "cali"),
            (&["shards"], "cali"),
        ] {
            let notes = export(&scratch, input, format, format);
            let is_told = notes.contains("3 node files and now has 2");
            assert_eq!(is_told, is_lost, "{format}: {notes}");
            assert!(is_lost || !notes.contains("not_measured"), "{notes}");
        }
    }
}

#[test]
fn merged_ranks_are_not_booked_to_rank_0() {
    let scratch = Scratch::new();
    write_job(&scratch);
    export(&scratch, &[RUN], "cali", "merged.cali");
    let notes = export(&scratch, &["merged.cali"], "parquet", "out");
    assert!(notes.contains("least and greatest time"), "{notes}");
    let ranks = "select distinct rank from profile";
    if let Some(found) = ask(&scratch, &["merged.cali"], &[ranks]) {
        assert_eq!(found[0], json!([{"rank": null}]));
    }
}

#[test]
fn dask_refuses_an_unfinished_export_and_passes_warnings_on() {
    let (scratch, Some(oracles)) = (Scratch::new(), Oracles::find()) else {
        return;
    };
    write_job(&scratch);
    export(&scratch, &[RUN, "--shard=0/2"], "parquet", "half");
    lose_a_node(&scratch);
    let script = "import sys, ergscope; ergscope.dask_frame('run.erg', executable=sys.argv[1]); \
                  ergscope.dask_frame('half')";
    let output = oracles
        .python(&scratch)
        .args(["-c", script, ERGSCOPE])
        .output();
    let said = text(&output.unwrap().stderr);
    for words in ["UserWarning", "node files", "shard 1/2 is not done"] {
        assert!(said.contains(words), "{said}");
    }
}

/// What the recipe under this heading leaves in these variables.
fn follow(heading: &str, variables: &[&str]) -> Option<(Value, Report)> {
    let (scratch, oracles) = (Scratch::new(), Oracles::find()?);
    write_job(&scratch);
    export(&scratch, &[RUN], "parquet", "run.parquet");
    let arguments = [&["recipe", ERGSCOPE, heading], variables].concat();
    let found = oracles.ask(&scratch, "export/engines.py", &arguments);
    Some((found, scratch.report(&[])))
}

/// Gives rows of values the names of their columns.
fn named(found: &Value, columns: &[&str]) -> Vec<Value> {
    let row = |row: &Value| Value::from_iter(columns.iter().copied().zip(rows(row).to_vec()));
    rows(found).iter().map(row).collect()
}

#[test]
fn the_duckdb_recipe_works() {
    let Some((found, report)) = follow("DuckDB", &["regions", "pairs", "nodes"]) else {
        return;
    };
    let columns = ["name", "visits", "exclusive_s", "energy_j"];
    assert_regions(&named(&found[0], &columns), &report, &columns[1..]);
    let ring = (0..6).map(|rank| [rank, (rank + 1) % 6, 40, 320]);
    assert_eq!(found[1], json!(Vec::from_iter(ring)));
    assert_eq!(found[2][0][0], "n00002");
    assert_near(number(&found[2][0][2]), crate::job::watts(2), 0.1);
}

#[test]
fn the_dask_recipe_works_on_two_worker_processes() {
    let Some((found, report)) = follow("Dask", &["seconds", "joules", "workers"]) else {
        return;
    };
    let columns = ["name", "exclusive_s"];
    assert_regions(&named(&found[0], &columns), &report, &columns[1..]);
    let energy = &report["energy"];
    let joules = number(&energy["total_j"]) - number(&energy["unattributed_j"]);
    assert_eq!(rows(&found[1]).len(), 6);
    assert_near(
        rows(&found[1]).iter().map(|it| number(&it[1])).sum(),
        joules,
        1e-6,
    );
    assert_eq!(found[2], 2);
}

#[test]
fn the_spark_recipe_works() {
    let Some((found, report)) = follow("Spark", &["longest"]) else {
        return;
    };
    let columns = ["name", "visits", "exclusive_s"];
    assert_regions(&named(&found[0], &columns), &report, &columns[1..]);
}
