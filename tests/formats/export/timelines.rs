//! Perfetto's and Chrome's formats, in Perfetto's own trace processor.

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::oracles::Oracles;

const FORMATS: [&str; 2] = ["perfetto", "chrome"];

/// Perfetto drops what it cannot use, and only counts it.
const LOSSES: &str =
    "select name from stats where value > 0 and severity in ('error', 'data_loss')";
const REGIONS: &str = "select name, count(*) visits, sum(dur) / 1e9 inclusive_s from slice \
                       group by name";

/// The answer to each query, on an export of the input.
#[track_caller]
fn ask(scratch: &Scratch, input: &[&str], format: &str, queries: &[&str]) -> Option<Vec<Value>> {
    let mut python = Oracles::find()?.python(scratch);
    export(scratch, input, format, "trace");
    python.arg(repository("rigs/oracles/perfetto_query.py"));
    let lines = text(&succeed(python.args(["trace", LOSSES]).args(queries)).stdout);
    let mut answers = lines.lines().map(|it| serde_json::from_str(it).unwrap());
    assert_eq!(answers.next(), Some(json!([])), "{format}");
    Some(answers.collect())
}

#[test]
fn a_training_loop_has_its_kernels_arrows_and_power() {
    let (scratch, input) = (Scratch::new(), &training());
    let report = report(&scratch, &[input]);
    let arrows = "select count(*) n, sum(work.ts - call.ts) / 1e9 queued_s, \
                  sum(call.name glob '*Launch*' = (work.category = 'kernel')) apt \
                  from flow join slice call on call.id = slice_out \
                  join slice work on work.id = slice_in where call.category = 'cuda_runtime'";
    let power = "select sum(value * ns) / 1e9 joules from (select value, \
                 lead(ts) over (order by ts) - ts ns from counter \
                 join counter_track track on track.id = track_id where name glob 'gpu-0*(W)*')";
    for format in FORMATS {
        let Some(found) = ask(&scratch, &[input], format, &[REGIONS, arrows, power]) else {
            return;
        };
        assert_regions(rows(&found[0]), &report, &["visits", "inclusive_s"]);
        let work = ["kernels", "copies"].map(|key| rows(&report["gpu"][key]));
        let work: f64 = work.concat().iter().map(|it| number(&it["calls"])).sum();
        let arrows = &found[1][0];
        assert_eq!([&arrows["n"], &arrows["apt"]].map(number), [work; 2]);
        assert!(
            number(&arrows["queued_s"]) >= 0.999 * number(&report["gpu"]["launch"]["queued_s"])
        );
        let joules = number(&report["energy"]["total_j"]);
        assert_near(number(&found[2][0]["joules"]), joules, 0.01);
    }
}

#[test]
fn awkward_names_stay_as_they_are() {
    let scratch = Scratch::new();
    let input = awkward(&scratch);
    let report = report(&scratch, &input);
    for format in FORMATS {
        let Some(mut found) = ask(&scratch, &input, format, &[REGIONS]) else {
            return;
        };
        if format == "chrome" {
            // Perfetto 52 leaves JSON's escapes in a name that has no quote.
            for row in found[0].as_array_mut().unwrap() {
                row["name"] = row["name"].as_str().unwrap().replace("\\\\", "\\").into();
            }
            let trace: Value =
                serde_json::from_slice(&fs::read(scratch.path("trace")).unwrap()).unwrap();
            let slices = rows(&trace["traceEvents"])
                .iter()
                .filter(|it| it["ph"] == "X");
            assert_eq!(
                Vec::from_iter(slices.map(|it| it["name"].as_str().unwrap())),
                AWKWARD_NAMES
            );
        }
        assert_regions(rows(&found[0]), &report, &["visits", "inclusive_s"]);
    }
}

#[test]
fn nodes_whose_clocks_differ_leave_a_collective_together() {
    let scratch = Scratch::new();
    write_job(&scratch);
    let ranks = "select process.name, max(ts + dur) - (select max(ts + dur) from slice \
                 where name = 'MPI_Allreduce') early_ns from slice \
                 join thread_track track on track.id = track_id join thread using (utid) \
                 join process using (upid) where slice.name = 'MPI_Allreduce' group by upid order by 1";
    for format in FORMATS {
        let Some(found) = ask(&scratch, &[RUN], format, &[ranks]) else {
            return;
        };
        assert_eq!(rows(&found[0]).len(), 6);
        for (rank, row) in rows(&found[0]).iter().enumerate() {
            assert_eq!(row["name"], format!("rank {rank}: solver"));
            assert!(number(&row["early_ns"]) > -1e6, "{row}");
        }
    }
}

#[test]
fn marks_metrics_and_metadata_of_a_real_program_arrive() {
    let scratch = Scratch::new();
    scratch.measure(
        &[],
        scratch.compile("tests/programs/regions.c", &[]),
        &["values"],
    );
    let queries = [
        "select count(*) n from slice where name = 'tick'",
        "select sum(value) n from counter",
        "select str_value from metadata where name = 'cr-mesh'",
    ];
    let Some(found) = ask(&scratch, &[RUN], "perfetto", &queries) else {
        return;
    };
    assert_eq!([0, 1].map(|it| number(&found[it][0]["n"])), [4.0, 5.0]);
    assert_eq!(found[2][0]["str_value"], "fine");
    export(&scratch, &[RUN], "chrome", "trace.json");
    let trace = chrome(&scratch);
    let count = |phase: &str| {
        rows(&trace["traceEvents"])
            .iter()
            .filter(|it| it["ph"] == phase)
            .count()
    };
    assert_eq!([count("i"), count("C")], [4, 4]);
    assert_eq!(trace["otherData"]["mesh"], "fine");
}

fn chrome(scratch: &Scratch) -> Value {
    serde_json::from_slice(&fs::read(scratch.path("trace.json")).unwrap()).unwrap()
}

/// Regions that nest on two threads of two ranks, and kernels that overlap in their streams.
fn write_random(scratch: &Scratch, dice: &mut Rng) {
    fn nest(table: &mut String, lane: u32, depth: u32, [mut from, to]: [u64; 2], dice: &mut Rng) {
        while depth < 4 && from < to {
            let (start, name) = (
                dice.u64(from..=from.midpoint(to)),
                depth * 2 + dice.u32(..2),
            );
            from = dice.u64(start + 1..=to);
            *table += &format!("r{name},{start}000,{from}000,{},{}\n", lane / 2, lane % 2);
            if dice.bool() {
                nest(table, lane, depth + 1, [start + 1, from], dice);
            }
        }
    }
    let mut regions = String::from("name,start_ns,end_ns,rank,thread\nr0,0,1000,0,9\n");
    (0..4).for_each(|lane| nest(&mut regions, lane, 0, [1, 1000], dice));
    let mut kernels = String::from("name,start_ns,end_ns,rank,stream\n");
    for _ in 0..60 {
        let (start, [name, rank, stream]) = (dice.u64(1..900), [3, 2, 2].map(|it| dice.u32(..it)));
        let end = start + dice.u64(1..100);
        kernels += &format!("k{name},{start}000,{end}000,{rank},{stream}\n");
    }
    fs::write(scratch.path("regions.csv"), regions).unwrap();
    fs::write(scratch.path("kernels.csv"), kernels).unwrap();
}

#[test]
fn any_part_of_any_trace_nests_on_each_track_and_has_the_reports_times() {
    let scratch = Scratch::new();
    let narrowings: [&[&str]; 5] = [
        &[],
        &["--ranks", "1"],
        &["--since", "200us", "--until", "700us"],
        &["--region", "r0"],
        &["--region", "k1", "--since", "100us"],
    ];
    for (seed, narrowing) in (0..20).zip(narrowings.into_iter().cycle()) {
        println!("seed {seed}");
        write_random(&scratch, &mut Rng::with_seed(seed));
        let input = [&["regions.csv", "kernels.csv"], narrowing].concat();
        export(&scratch, &input, "chrome", "trace.json");
        let trace = chrome(&scratch);
        let (mut open, mut seconds) = (BTreeMap::<_, Vec<f64>>::new(), BTreeMap::new());
        for event in rows(&trace["traceEvents"])
            .iter()
            .filter(|it| it["ph"] == "X")
        {
            let [start, length] = ["ts", "dur"].map(|key| number(&event[key]));
            let ends = open.entry(event["tid"].as_u64()).or_default();
            ends.retain(|&end| end > start);
            let fits = |&end: &f64| event["cat"] != "kernel" && start + length <= end;
            assert!(ends.last().is_none_or(fits), "{event}");
            ends.push(start + length);
            *seconds.entry(event["name"].as_str()).or_insert(0.0) += length / 1e6;
        }
        seconds.retain(|_, seconds| *seconds > 0.0);
        let found = seconds
            .iter()
            .map(|(name, it)| json!({"name": name, "inclusive_s": it}));
        assert_regions(
            &Vec::from_iter(found),
            &report(&scratch, &input),
            &["inclusive_s"],
        );
    }
}

#[test]
fn a_pause_cuts_the_open_regions_and_a_profile_is_refused() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/programs/regions.c", &[]);
    scratch.measure(&[], &program, &["paused"]);
    let notes = export(&scratch, &[RUN], "chrome", "trace.json");
    assert!(notes.contains("open where measuring began (1)"), "{notes}");
    let trace = chrome(&scratch);
    let slices = rows(&trace["traceEvents"])
        .iter()
        .filter(|it| it["ph"] == "X");
    let slices = slices.map(|it| (it["name"].as_str().unwrap(), it["args"]["visits"].as_u64()));
    let expected = [
        ("main", None),
        ("before", None),
        ("main", Some(0)),
        ("after", None),
    ];
    assert_eq!(Vec::from_iter(slices), expected);

    scratch.measure(&["--mode", "profile"], &program, &["recursive"]);
    let message = refusal(&scratch, &[RUN, "--to", "perfetto", "-o", "none"]);
    assert!(message.contains("--mode trace"), "{message}");
    assert!(!scratch.path("none").exists());
}

#[test]
fn a_steady_power_comes_back_from_chromes_format() {
    let scratch = Scratch::new();
    let watts = |tenth: u32| if tenth < 50 { 100 + tenth % 2 } else { 200 };
    let rows = (0..=3000).map(|tenth| format!("{},{}\n", tenth * 100, watts(tenth)));
    fs::write(
        scratch.path("log.csv"),
        format!("time_ms,power_w\n{}", String::from_iter(rows)),
    )
    .unwrap();
    fs::write(scratch.path("rows.csv"), "name,start_s,end_s\nall,0,300\n").unwrap();
    export(
        &scratch,
        &["rows.csv", "--sensor=log.csv"],
        "chrome",
        "out.json",
    );
    let after = Report::of(scratch.ergscope().args(["report", "out.json", "--json"]));
    assert_near(number(&after["energy"]["total_j"]), 59_502.5, 0.01);
}

#[test]
fn a_narrowed_archive_keeps_its_window_and_says_whose_power_it_has() {
    let scratch = Scratch::new();
    write_job(&scratch);
    let again = |narrowing: &str| {
        export(&scratch, &[RUN, narrowing], "otf2", "out");
        Report::of(scratch.ergscope().args(["report", "out", "--json"]))
    };
    again("--ranks=1-5").assert_warns("shared_hardware", &["only some ranks"]);
    assert_eq!(again("--ranks=0-5").warnings("shared_hardware"), [""; 0]);
    // In the first step, all but one rank wait in a call from 10 to 20 ms.
    let window = again("--until=15ms");
    assert_near(number(&window["run"]["wall_s"]), 0.015, 5.0);
}
