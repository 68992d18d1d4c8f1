//! The timeline's answers, against `report --json`.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::job::{Job, Skew};
use crate::node_file::MS;
use crate::served::*;
use crate::support::*;

fn report(scratch: &Scratch, arguments: &[&str]) -> Report {
    let mut command = scratch.ergscope();
    Report::of(command.args(["report", "--json"]).args(arguments))
}

/// Six ranks on three nodes with sensors, whose wall clocks differ by up to 50 ms.
fn write_job(scratch: &Scratch) {
    let skews = [0, 30, -20].map(|ms| Skew {
        offset_ns: ms * MS as i64,
        ..Skew::default()
    });
    let mut job = Job::new(&scratch.path(RUN), &skews, 2, 1);
    for step in 0..40 {
        job.step(|rank| if rank == step % 6 { 20 * MS } else { 10 * MS });
    }
    job.finish(true);
}

fn all_rows(data: &Value) -> Vec<Vec<Piece>> {
    list(&data["rows"]).iter().map(pieces).collect()
}

/// Checks a whole timeline's visits and seconds against the report beside it.
#[track_caller]
fn assert_visits(data: &Value) {
    let (mut found, names) = (BTreeMap::<_, (i64, i64)>::new(), &data["timeline"]["names"]);
    let (rows, mut visits) = (all_rows(data), Vec::new());
    for lane in list(&data["timeline"]["lanes"]) {
        let own = &rows[integer(&lane["first_row"]) as usize..][..integer(&lane["rows"]) as usize];
        let mut own = own.concat();
        own.sort_by_key(|it| (it.name, it.start_ns));
        // A report counts the time of a recursion once.
        for alike in own.chunk_by_mut(|a, b| a.name == b.name && lane["kind"] == "thread") {
            let mut open_until_ns = i64::MIN;
            for piece in alike {
                piece.busy_ns *= i64::from(piece.start_ns >= open_until_ns);
                open_until_ns = open_until_ns.max(piece.end_ns);
            }
        }
        visits.append(&mut own);
    }
    for piece in visits {
        let name = &names[piece.name];
        let sum = found.entry([&name["text"], &name["kind"]].map(Value::as_str));
        let sum = sum.or_default();
        *sum = (sum.0 + piece.count, sum.1 + piece.busy_ns);
    }
    found.retain(|name, _| name[1] != Some("mark"));
    let regions = list(&data["report"]["regions"]).iter();
    let regions = Vec::from_iter(regions.filter(|it| it["kind"] != "call_site"));
    assert_eq!(found.len(), regions.len());
    for region in regions {
        let (visits, busy_ns) = found[&[&region["name"], &region["kind"]].map(Value::as_str)];
        assert_eq!(visits, integer(&region["visits"]), "{region}");
        assert_near(busy_ns as f64 / 1e9, number(&region["inclusive_s"]), 0.1);
    }
}

/// Each arrow as its lanes' pieces that start at its tail, and that start or end at its head.
fn arrow_ends(data: &Value) -> Vec<[&str; 2]> {
    let (rows, timeline, arrows) = (all_rows(data), &data["timeline"], &data["arrows"]);
    let name_at = |lane: &Value, time_ns: i64, by_end: bool| {
        let lane = &timeline["lanes"][integer(lane) as usize];
        let own = &rows[integer(&lane["first_row"]) as usize..][..integer(&lane["rows"]) as usize];
        let edge = |piece: &Piece| if by_end { piece.end_ns } else { piece.start_ns };
        let mut found = own.iter().rev().filter_map(|row| {
            let piece = row.get(row.partition_point(|it| edge(it) < time_ns))?;
            timeline["names"][piece.name]["text"]
                .as_str()
                .filter(|_| edge(piece) == time_ns)
        });
        found.next().unwrap_or("")
    };
    let ends = |index: usize| {
        let [from_ns, to_ns] = ["from_ns", "to_ns"].map(|it| integer(&arrows[it][index]));
        let is_message = arrows["kind"][index] == 1;
        assert!(
            !is_message || from_ns < to_ns,
            "a message goes back in time"
        );
        [
            name_at(&arrows["from_lane"][index], from_ns, false),
            name_at(&arrows["to_lane"][index], to_ns, is_message),
        ]
    };
    (0..list(&arrows["kind"]).len()).map(ends).collect()
}

#[test]
fn a_gpu_run_has_the_reports_visits_and_an_arrow_to_each_kernel() {
    let (scratch, run) = (Scratch::new(), training());
    let (.., data) = single_file(&scratch, &[&run]);
    assert_eq!(data["report"], report(&scratch, &[&run]).0);
    assert_visits(&data);
    let gpu = &data["report"]["gpu"];
    let work = list(&gpu["kernels"]).iter().chain(list(&gpu["copies"]));
    let ends = arrow_ends(&data);
    assert_eq!(
        ends.len() as i64,
        work.map(|it| integer(&it["calls"])).sum::<i64>()
    );
    assert!(ends.iter().all(|ends| !ends[1].is_empty()));
}

#[test]
fn tiles_keep_every_visit_and_a_search_steps_through_them_in_order() {
    let (scratch, run) = (Scratch::new(), training());
    let (served, (.., data)) = (
        Served::start(&scratch, &[&run]),
        single_file(&scratch, &[&run]),
    );
    let (timeline, exact) = (served.json("api/timeline"), all_rows(&data));
    assert_eq!(timeline, data["timeline"]);
    let ids = Vec::from_iter((0..exact.len()).map(|id| id.to_string())).join(",");
    let (from, to) = (integer(&timeline["start_ns"]), integer(&timeline["end_ns"]));
    let totals =
        |row: &[Piece]| (row.iter()).fold((0, 0), |s, it| (s.0 + it.count, s.1 + it.busy_ns));
    for steps in [10, 2000] {
        let step = (to - from) / steps;
        let rows = served.json(&format!(
            "api/rows?ids={ids}&from={from}&to={to}&step={step}"
        ));
        for (row, exact) in list(&rows).iter().map(pieces).zip(&exact) {
            assert!(row.len() as i64 <= 2 * steps + 2);
            assert_eq!(totals(&row), totals(exact));
        }
    }

    let is_wanted = |it: &&Piece| {
        timeline["names"][it.name]["text"]
            .as_str()
            .unwrap()
            .to_lowercase()
            .contains("launch")
    };
    let rows = exact.iter().zip(0..);
    let wanted = rows.flat_map(|(row, id)| {
        row.iter()
            .filter(is_wanted)
            .map(move |it| (it.start_ns, id))
    });
    let mut wanted: Vec<(i64, i64)> = wanted.collect();
    wanted.sort_unstable();
    let find = |(at, row): (i64, i64), back| {
        let found = served.json(&format!(
            "api/find?text=%4cAUNCH&at={at}&row={row}&back={back}"
        ));
        (!found.is_null()).then(|| (integer(&found["start_ns"]), integer(&found["row"])))
    };
    assert_eq!(find((from, -1), 0), Some(wanted[0]));
    assert_eq!(find(wanted[0], 1), None);
    assert_eq!(find(wanted[wanted.len() - 1], 0), None);
    for pair in wanted.windows(2).step_by(wanted.len() / 20) {
        assert_eq!(
            (find(pair[0], 0), find(pair[1], 1)),
            (Some(pair[1]), Some(pair[0]))
        );
    }
}

#[test]
fn a_range_has_the_joules_of_a_narrowed_report() {
    let scratch = Scratch::new();
    write_job(&scratch);
    for (run, ranges_ms) in [
        (&*training(), [(0, 900), (1234, 1789)]),
        (RUN, [(50, 400), (333, 777)]),
    ] {
        let served = Served::start(&scratch, &[run]);
        let curves = served.json("api/timeline")["curves"].clone();
        for (from, to) in ranges_ms {
            let window = [format!("--since={from}ms"), format!("--until={to}ms")];
            let report = report(&scratch, &[run, &window[0], &window[1]]);
            let range = served.json(&format!("api/range?from={}&to={}", from * MS, to * MS));
            assert_near(
                number(&range["total_j"]),
                number(&report["energy"]["total_j"]),
                0.1,
            );
            assert_near(number(&range["seconds"]), (to - from) as f64 / 1e3, 1e-6);
            let own = list(&curves).iter().zip(list(&range["joules"]));
            let own = own.filter(|(curve, _)| !curve["host"].is_null());
            let domains = list(&report["energy"]["domains"]);
            assert_eq!(own.clone().count(), domains.len());
            for ((_, joules), domain) in own.zip(domains) {
                assert_near(number(joules), number(&domain["joules"]), 0.1);
            }
        }
        let beyond = served.json("api/range?from=900000000000&to=901000000000");
        assert!(beyond["total_j"].is_null() && beyond["partial"] == true);
    }
}

#[test]
fn messages_join_their_calls_on_aligned_clocks_and_the_total_sums_the_nodes() {
    let scratch = Scratch::new();
    write_job(&scratch);
    let (.., data) = single_file(&scratch, &[RUN]);
    assert_visits(&data);
    assert_eq!(arrow_ends(&data), [["MPI_Send", "MPI_Recv"]; 240]);
    let [from, to] = ["from_lane", "to_lane"].map(|it| list(&data["arrows"][it]));
    assert!(
        from.iter()
            .zip(to)
            .all(|(from, to)| (integer(from) + 1) % 6 == integer(to))
    );
    assert_eq!(data["timeline"]["lanes"][4]["process"], "rank 4");
    assert_eq!(data["timeline"]["curves"][0]["name"], "total");
    let watts = list(&data["power"][0]["high_w"]);
    assert!(watts.len() > 1000);
    watts
        .iter()
        .for_each(|it| assert_near(number(it), 900.0, 0.1));

    let (.., data) = single_file(
        &scratch,
        &[RUN, "--ranks=1-3", "--since=0.3", "--until=0.9"],
    );
    assert_visits(&data);
    assert_eq!(
        data["timeline"]["narrowed"],
        "ranks 1-3 from 0.3 s until 0.9 s"
    );
    let ends = arrow_ends(&data);
    assert!(
        (20..40).contains(&ends.len()) && ends.iter().all(|it| *it == ["MPI_Send", "MPI_Recv"])
    );
    let (.., data) = single_file(&scratch, &[RUN, "--region=solve"]);
    assert_visits(&data);
    assert_eq!(arrow_ends(&data).len(), 0);
}

#[test]
fn profiles_and_shards_have_their_report_and_say_why_there_is_no_timeline() {
    let scratch = Scratch::new();
    let program = scratch.compile("bench/export/events.c", &[]);
    succeed(scratch.run(&["--mode=profile"]).arg(program).arg("1600"));
    succeed(
        scratch
            .ergscope()
            .args(["report", RUN, "--shard=0/1", "-o", "shards"]),
    );
    for (input, cause) in [(RUN, "--mode trace"), ("shards", "give the run itself")] {
        let served = Served::start(&scratch, &[input]);
        assert_eq!(served.json("api/report"), report(&scratch, &[input]).0);
        let timeline = served.json("api/timeline");
        assert!(list(&timeline["lanes"]).is_empty());
        assert!(timeline["notes"][0].as_str().unwrap().contains(cause));
        assert_eq!(single_file(&scratch, &[input]).2["timeline"], timeline);
    }
}

#[test]
fn other_tools_traces_have_the_reports_visits() {
    let (scratch, corpus) = (Scratch::new(), repository("../shared/corpus"));
    if !corpus.exists() {
        return skip("../shared/corpus is missing");
    }
    for (input, has_messages) in [
        ("otf2/ping-pong-papi", true),
        ("chrome/mi250-minitoy.json.gz", false),
    ] {
        let (.., data) = single_file(&scratch, &[corpus.join(input).to_str().unwrap()]);
        assert_visits(&data);
        let ends = arrow_ends(&data);
        assert!(!ends.is_empty() && ends.iter().all(|ends| !ends[1].is_empty()));
        assert!(!has_messages || data["report"]["mpi"]["messages"] == ends.len());
    }

    // Its other threads only report metrics.
    let mi300 = corpus.join("../energy/amd/mi300-two-kernels/otf2");
    let (.., data) = single_file(&scratch, &[mi300.to_str().unwrap()]);
    assert_visits(&data);
    let labels = list(&data["timeline"]["lanes"]).iter();
    assert_eq!(
        Vec::from_iter(labels.map(|lane| &lane["label"])),
        ["thread 1", "gpu-0 stream 0", "gpu-1 stream 0"]
    );
}

#[test]
fn a_range_leaves_out_a_pause_and_marks_lie_under_the_deepest_row() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/view/pauses.c", &[]);
    let now_ms = || UNIX_EPOCH.elapsed().unwrap().as_millis();
    let start_ms = now_ms() - 1000;
    succeed(scratch.run(&[]).arg(program));
    let readings = (start_ms..now_ms() + 1000).step_by(10);
    let readings = readings.map(|ms| format!("{ms},{}\n", 1000 + ms % 70));
    let log = format!("time_ms,power_w\n{}", String::from_iter(readings));
    std::fs::write(scratch.path("log.csv"), log).unwrap();

    let served = Served::start(&scratch, &[RUN, "--sensor=log.csv"]);
    let (timeline, report) = (served.json("api/timeline"), served.json("api/report"));
    let end = integer(&timeline["end_ns"]);
    let range = served.json(&format!("api/range?from=0&to={end}"));
    assert_near(
        number(&range["seconds"]),
        number(&report["run"]["measured_s"]),
        0.1,
    );
    assert_near(
        number(&range["total_j"]),
        number(&report["energy"]["total_j"]),
        0.2,
    );
    let [pause] = list(&timeline["paused"]) else {
        panic!("{timeline}");
    };
    let paused = served.json(&format!("api/range?from={}&to={}", pause[0], pause[1]));
    assert!(paused["seconds"] == 0.0 && paused["total_j"].is_null());

    assert_eq!(timeline["lanes"][0]["rows"], 129);
    assert!(timeline["notes"].to_string().contains("over 128 deep"));
    let step = end / 8000 + 1;
    let rows = served.json(&format!("api/rows?ids=0,128&from=0&to={end}&step={step}"));
    let shown = |row: &Value| {
        let named = |it: Piece| {
            (
                timeline["names"][it.name]["text"].as_str().unwrap(),
                it.count,
            )
        };
        Vec::from_iter(pieces(row).into_iter().map(named))
    };
    assert_eq!(shown(&rows[0]), [("main", 1), ("main", 0)]);
    assert_eq!(shown(&rows[1]), [("checkpoint", 1); 2]);
}
