//! Caliper's profiles and traces as input.

use std::fs;

use ergscope_formats::cali::{Properties, Record, Tree, Type, Writer};
use serde_json::{Value, json};

use crate::commands::{assert_refused, report};
use crate::corpus;
use crate::support::*;
use crate::traces::names_by_node;

/// Writes records given as `key=value key=value`. Those whose keys are in `NESTED` form the path.
fn write(scratch: &Scratch, name: &str, records: &[impl AsRef<str>], globals: &str) {
    const NESTED: [&str; 4] = ["region", "loop", "mpi.function", "rocm.api"];
    let (mut tree, mut file) = (Tree::default(), Vec::new());
    let mut writer = Writer::new(&mut file);
    let lines = records.iter().map(|it| (it.as_ref(), false));
    for (line, is_globals) in lines.chain([(globals, true)]) {
        let (mut record, mut chains) = (Record::default(), [None; 2]);
        record.is_globals = is_globals;
        for (key, value) in line
            .split_whitespace()
            .map(|it| it.split_once('=').unwrap())
        {
            if value.parse::<f64>().is_ok() && !is_globals {
                record.push(
                    tree.define(key, Type::Double, Properties::AS_VALUE, &[]),
                    value,
                );
                continue;
            }
            let is_nested = NESTED.contains(&key);
            let properties = if is_nested {
                Properties::NESTED
            } else {
                Properties(0)
            };
            let attribute = tree.define(key, Type::String, properties, &[]);
            let chain = &mut chains[usize::from(is_nested)];
            *chain = Some(tree.child(*chain, attribute, value));
        }
        record.references.extend(chains.into_iter().flatten());
        writer.write(&tree, &record).unwrap();
    }
    fs::write(scratch.path(name), file).unwrap();
}

/// One thread's records, from milliseconds and the rest.
fn thread(records: &[(u64, &str)]) -> Vec<String> {
    let mut before = 0;
    let record = |&(ms, rest): &(u64, &str)| {
        let [offset, duration] =
            [ms, ms - std::mem::replace(&mut before, ms)].map(|it| it * 1_000_000);
        format!("{rest} time.offset.ns={offset} time.duration.ns={duration}")
    };
    records.iter().map(record).collect()
}

#[test]
fn the_corpus_gives_its_values() {
    corpus::check("cali");
    corpus::check("json-split");
}

#[test]
fn what_a_spot_profile_lacks_is_null_and_cannot_be_asked_for() {
    let Some(file) = corpus::file("cali/lulesh-spot-27ranks.cali") else {
        return;
    };
    let (scratch, file) = (Scratch::new(), file.to_str().unwrap());
    let read = report(&scratch, &[file]);
    let split = read.path("MPI_Comm_split");
    for unknown in [
        &read["run"]["wall_s"],
        &read["run"]["events"],
        &read["run"]["threads"],
        &read["mpi"]["messages"],
        &read["mpi"]["functions"][0]["calls"],
        &split["visits"],
        &split["slowest_rank"],
    ] {
        assert_eq!(*unknown, Value::Null);
    }
    assert_near(number(&split["rank_min_s"]), 0.000218, 1e-6);
    assert_near(number(&split["rank_max_s"]), 0.004587, 1e-6);
    assert_eq!(read["run"]["metadata"]["problem_size"], "30");
    for view in [
        "summary", "tree", "flat", "mpi", "gpu", "energy", "metadata",
    ] {
        let shown =
            text(&succeed(scratch.ergscope().args(["report", file, "--view", view])).stdout);
        assert!(
            !shown.contains("NaN") && !shown.contains(" ns wall"),
            "{shown}"
        );
    }
    fs::write(scratch.path("log.csv"), "time_s,power_w\n0,1\n1,1\n").unwrap();
    assert_refused(&scratch, &[file, "--ranks", "0"], &["27 ranks"]);
    assert_refused(&scratch, &[file, "--until", "1s"], &["no timeline"]);
    assert_refused(&scratch, &[file, "--sensor", "log.csv"], &["no timeline"]);
    fs::copy(file, scratch.path("copy.cali")).unwrap();
    assert_refused(&scratch, &[file, "copy.cali", "--view", "flat"], &["--by"]);
}

#[test]
fn buffers_that_come_newest_first_are_linked_to_their_threads() {
    let scratch = Scratch::new();
    let one = thread(&[
        (1, "event.begin#region=main"),
        (2, "region=main event.begin#loop=steps"),
        (3, "region=main loop=steps event.begin#iteration#steps=0"),
        (9, "region=main loop=steps event.end#iteration#steps=0"),
        (10, "region=main loop=steps event.end#loop=steps"),
        (20, "region=main event.end#region=main"),
    ]);
    // The first starts after the last record before it, and `hidden` has no events.
    let two = thread(&[
        (4, "event.begin#region=work"),
        (6, "region=work region=hidden event.begin#region=work"),
        (
            7,
            "region=work region=hidden region=work event.end#region=work",
        ),
        (8, "region=work event.end#region=work"),
    ]);
    write(
        &scratch,
        "t.cali",
        &[&one[3..], &one[..3], &two[..]].concat(),
        "",
    );
    let read = report(&scratch, &["t.cali"]);
    assert_eq!(read["run"]["threads"], 2);
    for (name, visits, seconds) in [
        ("main", 1, 0.019),
        ("steps", 1, 0.008),
        ("work", 2, 0.004),
        ("hidden", 0, 0.003),
    ] {
        assert_eq!(read.visits(name), visits, "{name}");
        assert_near(read.seconds(name), seconds, 1e-6);
    }
    assert!(read.warnings("region_left_open").is_empty());
    assert_near(
        report(&scratch, &["t.cali", "--since", "15ms"]).seconds("main"),
        0.005,
        1e-6,
    );
}

#[test]
fn a_trace_gives_waits_peers_in_the_world_and_joules() {
    let scratch = Scratch::new();
    // The communicator has the ranks the other way round.
    let shared = "mpi.comm.list=01:0:0:0:0:0:0:0: mpi.msg.tag=7 mpi.msg.size=64";
    for (rank, call, peer, start) in [(0, "MPI_Send", "dst=0", 998), (1, "MPI_Recv", "src=1", 100)]
    {
        let open = format!("mpi.rank={rank} mpi.function={call}");
        let records = thread(&[
            (
                start,
                &format!("mpi.rank={rank} event.begin#mpi.function={call}"),
            ),
            (999, &format!("{open} mpi.msg.{peer} {shared}")),
            (1000, &format!("{open} event.end#mpi.function={call}")),
        ]);
        let globals = "mpi.world.size=2 starttime.sec=1700000000 starttime.nsec=0";
        write(&scratch, &format!("{rank}.cali"), &records, globals);
    }
    let read = report(&scratch, &["0.cali", "1.cali"]);
    let pair = &read["mpi"]["pairs"][0];
    assert_eq!([&pair["from"], &pair["to"], &pair["bytes"]], [0, 1, 64]);
    let waits = read["mpi"]["waits"].as_array().unwrap();
    let late = waits.iter().find(|it| it["kind"] == "late_sender").unwrap();
    assert_near(number(&late["seconds"]), 0.9, 1.0);

    let readings =
        (0..=100).map(|it| format!("{},10\n", 1_700_000_000_000_000_000_u64 + it * 10_000_000));
    fs::write(
        scratch.path("log.csv"),
        "time_ns,power_w\n".to_owned() + &String::from_iter(readings),
    )
    .unwrap();
    let read = report(&scratch, &["0.cali", "1.cali", "--sensor", "log.csv"]);
    assert_near(number(&read["energy"]["total_j"]), 10.0, 0.1);
    // Rank 0, which is late, has the other half.
    assert_near(number(&read.region("MPI_Recv")["energy_j"]), 4.5, 2.0);

    report(&scratch, &["1.cali"]).assert_warns("not_measured", &["1 of the run's 2 ranks"]);
    fs::copy(scratch.path("1.cali"), scratch.path("copy.cali")).unwrap();
    assert_refused(&scratch, &["1.cali", "copy.cali"], &["holds rank 1"]);
}

#[test]
fn gpu_work_of_a_trace_lies_under_its_launch_and_on_the_hosts_clock() {
    let scratch = Scratch::new();
    let mut records = thread(&[
        (
            1,
            "event.begin#rocm.api=hipLaunchKernel rocm.host.timestamp=5001000000",
        ),
        (
            2,
            "rocm.api=hipLaunchKernel event.end#rocm.api=hipLaunchKernel",
        ),
    ]);
    records.extend([
        "rocm.api=hipLaunchKernel rocm.activity=KERNEL_DISPATCH_COMPLETE rocm.kernel.name=gemm \
         rocm.starttime=5003000000 rocm.endtime=5010000000 rocm.agent=2"
            .into(),
        "rocm.activity=MEMORY_COPY_DEVICE_TO_HOST rocm.bytes=4096 rocm.starttime=5010000000 \
         rocm.endtime=5011000000"
            .into(),
    ]);
    write(&scratch, "t.cali", &records, "");
    let read = report(&scratch, &["t.cali"]);
    assert_eq!(
        read["tree"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["path"] == json!(["hipLaunchKernel", "gemm"]))
            .count(),
        1
    );
    assert_near(read.seconds("gemm"), 0.007, 1e-6);
    assert_near(number(&read["run"]["wall_s"]), 0.011, 1e-6);
    assert_eq!(read["gpu"]["copies"][0]["direction"], "device_to_host");
    assert_eq!(read["gpu"]["copies"][0]["bytes"], 4096);
    assert_eq!(read["gpu"]["launch"]["queued_s"], Value::Null);
}

#[test]
fn profiles_of_other_configurations_are_understood() {
    let scratch = Scratch::new();
    let read = |records: &[&str], globals: &str| {
        write(
            &scratch,
            "p.cali",
            records,
            &format!("cali.caliper.version=2.9.0 {globals}"),
        );
        report(&scratch, &["p.cali"])
    };
    let mean = "avg#inclusive#sum#time.duration";
    let means = read(
        &[
            &format!("region=a {mean}=3"),
            &format!("region=a region=b region=c {mean}=1"),
        ],
        "jobsize=4",
    );
    assert_eq!([means.seconds("a"), means.seconds("b")], [12.0, 4.0]);
    assert_eq!(means.region("a")["exclusive_s"], 8.0);
    assert_eq!(means["tree"][0]["rank_max_s"], Value::Null);
    means.assert_warns("not_measured", &["means over ranks"]);

    let frame = "source.function#callpath.address";
    let sampled = read(
        &[
            &format!("region=a {frame}=f {frame}=g count=50"),
            "region=a count=50",
        ],
        "sample.frequency=200",
    );
    assert_eq!([sampled.seconds("a"), sampled.seconds("g")], [0.5, 0.25]);

    let counted = read(
        &[
            "region=a sum#time.duration=1.5 sum#papi.PAPI_TOT_INS=10 any#Reps=3",
            "region=a region=b sum#time.duration=0.5 sum#papi.PAPI_TOT_INS=5 scale#t.gpu.c=0.25",
        ],
        "",
    );
    assert_eq!(counted.region("a")["counters"]["papi.PAPI_TOT_INS"], 15);
    assert_eq!(counted.seconds("(GPU work)"), 0.25);
    assert_eq!(counted["gpu"]["kernels"][0]["calls"], Value::Null);
    assert_eq!(counted["run"]["metadata"]["ergscope.unread"], "any#Reps");

    let end = "region=a event.end#region=a time.inclusive.duration=0.25";
    let untimed = read(
        &["event.begin#region=a", end, "event.begin#region=a", end],
        "",
    );
    assert_eq!((untimed.visits("a"), untimed.seconds("a")), (2, 0.5));

    write(
        &scratch,
        "p.cali",
        &["region=a max#sum#time.duration=1"],
        "",
    );
    assert_refused(&scratch, &["p.cali"], &["p.cali", "no sum or mean of time"]);
}

#[test]
fn a_cut_file_gives_what_it_holds_and_a_damaged_one_its_line() {
    let Some(file) = corpus::file("cali/ring-event-trace/rank0.cali") else {
        return;
    };
    let (scratch, whole) = (Scratch::new(), fs::read_to_string(&file).unwrap());
    let all_s = report(&scratch, &[file.to_str().unwrap()]).seconds("main");
    let line_end = whole[..whole.len() * 2 / 3].rfind('\n').unwrap() + 1;
    for end in [line_end, line_end + 20] {
        fs::write(scratch.path("cut.cali"), &whole[..end]).unwrap();
        let read = report(&scratch, &["cut.cali"]);
        read.assert_warns("damaged_input", &["cut.cali", "line"]);
        read.assert_warns("region_left_open", &["main"]);
        assert_eq!(read["run"]["complete"], false);
        assert!((all_s / 10.0..all_s).contains(&read.seconds("main")));
    }
    let line = format!("line {}", whole[..line_end].lines().count() + 1);
    for (damage, words) in [
        ("garbage\n", "no record"),
        ("__rec=ctx,ref=99999\n", "node 99999"),
        ("__rec=ctx,attr=8=9,data=1\n", "2 attributes have 1 values"),
        ("__rec=node,id=500,attr=3,data=x\n", "as an attribute"),
    ] {
        let damaged = [&whole[..line_end], damage, &whole[line_end..]].concat();
        fs::write(scratch.path("bad.cali"), damaged).unwrap();
        assert_refused(&scratch, &["bad.cali"], &["bad.cali", &line, words]);
    }
    let deep = "region=a ".repeat(4097) + "sum#time.duration=1";
    write(&scratch, "deep.cali", &[deep], "");
    assert_refused(&scratch, &["deep.cali"], &["over 4096 deep"]);
}

#[test]
fn json_split_tells_of_a_guessed_unit_a_cut_and_damage() {
    let Some(file) = corpus::file("json-split/lulesh-region-profile.json") else {
        return;
    };
    let (scratch, whole) = (Scratch::new(), fs::read_to_string(&file).unwrap());
    let old = file.with_file_name("lulesh-8ranks-usec.json");
    let one_rank = report(&scratch, &[old.to_str().unwrap(), "--ranks", "3"]);
    one_rank.assert_warns("unit_assumed", &["microseconds"]);
    assert_near(one_rank.seconds("main"), 47.119212 / 8.0, 1.0);

    let give = |content: &str| fs::write(scratch.path("p.json"), content).unwrap();
    give(&whole[..whole.len() - 30]);
    let read = report(&scratch, &["p.json"]);
    read.assert_warns("damaged_input", &["p.json", "line"]);
    assert_near(read.seconds("main"), 1.257162, 1e-4);
    give(&whole[..200]);
    assert_refused(&scratch, &["p.json"], &["p.json", "breaks off in line"]);
    give(&whole.replacen("0.018887, 0", "0.018887, 999", 1));
    assert_refused(&scratch, &["p.json"], &["data[1]", "no node 999"]);
    give(&whole.replacen("0.018887,", "0.018887;", 1));
    assert_refused(&scratch, &["p.json"], &["line 4"]);

    // With the rows last, those that are whole count.
    give(
        r#"{"columns": ["path", "time"], "column_metadata": [{"is_value": false}, {"is_value": true}],
        "nodes": [{"label": "a"}], "data": [[0, 0.5], [0, 0.2"#,
    );
    assert_eq!(report(&scratch, &["p.json"]).seconds("a"), 0.5);
}

#[test]
fn a_file_counts_once_and_ranks_by_order_are_told() {
    let scratch = Scratch::new();
    for name in ["a.cali", "b.cali"] {
        write(&scratch, name, &["region=a sum#time.duration=1.5"], "");
    }
    let once = report(&scratch, &["a.cali", "./a.cali"]);
    assert_eq!(once.seconds("a"), 1.5);
    assert!(once.warnings("mixed_runs").is_empty());
    report(&scratch, &["a.cali", "b.cali"]).assert_warns("mixed_runs", &["no rank", "--by"]);
}

#[test]
fn each_host_of_a_profile_has_only_its_own_names() {
    let (scratch, files) = (Scratch::new(), ["a", "b"]);
    for (rank, host) in files.into_iter().enumerate() {
        let records = [
            format!("region=main region={host} sum#time.duration=1.5 papi.PAPI_TOT_INS=7"),
            format!("region=main rocm.kernel.name=k{host} sum#rocm.activity.duration=2000"),
        ];
        let globals = format!("mpi.rank={rank} hostname={host}");
        write(&scratch, host, &records, &globals);
    }
    let read = report(&scratch, &files);
    let paths = ["main", "main/a", "main/b", "main/ka", "main/kb"];
    assert_eq!(read.paths(), paths);
    assert_eq!((read.seconds("b"), read.seconds("kb")), (1.5, 2e-6));
    let names = names_by_node(&files.map(|it| scratch.path(it)));
    assert_eq!(
        names,
        [["a", "gpu", "ka", "main"], ["b", "gpu", "kb", "main"]]
    );
}

#[test]
fn power_in_a_trace_counts_once_for_each_host() {
    let scratch = Scratch::new();
    let values = "variorum.val.power_node_watts=200 depth=3";
    let mut records = vec![(0, format!("event.begin#region=a {values}"))];
    records.extend((1..100).map(|it| (it * 100, format!("region=a {values}"))));
    records.push((10_000, format!("region=a event.end#region=a {values}")));
    let records = thread(&Vec::from_iter(records.iter().map(|it| (it.0, &*it.1))));
    for (rank, host) in ["hostname=n1", "hostname=n2", "hostname=n1", ""]
        .iter()
        .enumerate()
    {
        write(
            &scratch,
            &format!("{rank}.cali"),
            &records,
            &format!("mpi.rank={rank} {host}"),
        );
    }
    let read = report(&scratch, &["0.cali", "1.cali", "2.cali"]);
    assert_near(number(&read["energy"]["total_j"]), 4000.0, 1.0);
    assert_eq!(read["run"]["metadata"]["ergscope.unread"], "depth");
    report(&scratch, &["0.cali", "3.cali"]).assert_warns("no_sensor", &["hostname"]);
}

#[test]
fn collectives_of_alternating_threads_are_matched_in_the_order_of_time() {
    let scratch = Scratch::new();
    let barriers = |times: &[(u64, u64)]| {
        let records = times.iter().flat_map(|&(start, end)| {
            [
                (start, "event.begin#mpi.function=MPI_Barrier"),
                (
                    end - 1,
                    "mpi.function=MPI_Barrier mpi.coll.type=1 mpi.comm.size=2",
                ),
                (
                    end,
                    "mpi.function=MPI_Barrier event.end#mpi.function=MPI_Barrier",
                ),
            ]
        });
        thread(&Vec::from_iter(records))
    };
    let globals = |rank| format!("mpi.rank={rank} mpi.world.size=2 starttime.sec=1700000000");
    let [a, b, c] = [(100, 200), (300, 400), (500, 600)];
    write(
        &scratch,
        "0.cali",
        &[barriers(&[a, c]), barriers(&[b])].concat(),
        &globals(0),
    );
    write(
        &scratch,
        "1.cali",
        &barriers(&[(198, 200), (398, 400), (598, 600)]),
        &globals(1),
    );
    let read = report(&scratch, &["0.cali", "1.cali"]);
    let waits = read["mpi"]["waits"].as_array().unwrap();
    assert_near(
        waits.iter().map(|it| number(&it["seconds"])).sum(),
        0.294,
        3.0,
    );
}
