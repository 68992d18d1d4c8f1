//! What Caliper's configs and services write for a program that is only linked.

use serde_json::Value;

use crate::oracles::Oracles;
use crate::site::{Site, WATTS};
use crate::support::*;
use crate::text_table::TextTable;

const PATHS: [&str; 6] = [
    "main",
    "main/setup",
    "main/steps",
    "main/steps/solve",
    "main/steps/solve/pack",
    "main/dump",
];
const OVER_RANKS: [&str; 5] = [
    "Path",
    "Min time/rank",
    "Max time/rank",
    "Avg time/rank",
    "Time %",
];

fn serial() -> Site {
    let site = Site::new();
    site.shell("cc -O1 $PROGRAMS/cali_outputs.c -lcaliper -o app");
    site
}

/// What the program prints on stdout with this config, whose own output must go there.
fn table(site: &Site, config: &str) -> TextTable {
    TextTable::new(
        &site
            .shell(&format!("CALI_CONFIG='{config},output=stdout' ./app"))
            .stdout,
    )
}

#[test]
fn runtime_report_has_calipers_layout_and_joules() {
    let site = serial();
    let output = site.shell("CALI_CONFIG=runtime-report ./app 0.02");
    assert_eq!(output.stdout, "");
    let own = TextTable::new(&output.stderr);
    own.assert_titles(&[&OVER_RANKS[..], &["Energy (J)"]].concat());
    assert_eq!(own.paths(), PATHS);
    assert_near(own.sum("Time %"), 100.0, 1e-3);
    assert!(own.number(PATHS[3], "Avg time/rank") >= 0.12);
    assert_near(
        own.sum("Energy (J)"),
        WATTS * own.sum("Avg time/rank"),
        50.0,
    );

    let all = table(
        &site,
        "runtime-report,calc.inclusive,region.count,order_by_time",
    );
    assert_eq!(all.paths()[..3], [PATHS[0], PATHS[2], PATHS[3]]);
    assert_eq!(all.number("main", "Time %"), 100.0);
    assert_eq!(all.number(PATHS[4], "Calls (total)"), 6.0);

    let alone = table(
        &site,
        "runtime-report,aggregate_across_ranks=false,region.stats,loop.stats",
    );
    assert_near(alone.sum("Time (E)"), alone.number("main", "Time (I)"), 0.1);
    assert_eq!(alone.number(PATHS[2], "Iterations"), 6.0);
    let [least, mean, most] =
        ["min", "avg", "max"].map(|it| alone.number(PATHS[3], &format!("Nsec/visit ({it})")));
    assert!(2e6 <= least && least <= mean && mean <= most);
    assert_near(6.0 * mean / 1e9, alone.number(PATHS[3], "Time (I)"), 0.1);
}

#[test]
fn a_report_is_appended_and_has_no_joules_without_a_sensor() {
    let site = serial();
    let run = "ERGSCOPE_SYSFS=no-sensors CALI_CONFIG=runtime-report,print.metadata,output=d/%jobsize%.txt ./app";
    assert_eq!(site.shell(&format!("{run}; {run}")).stderr, "");
    let text = site.read("d/1.txt");
    assert_eq!(text.matches(" : big, \"odd\"\n").count(), 2, "{text}");
    assert!(!text.contains("cali.attribute#"));
    TextTable::new(&text[text.rfind("\nPath").unwrap() + 1..]).assert_titles(&OVER_RANKS);
}

#[test]
fn filters_give_hidden_time_to_the_regions_around() {
    let site = serial();
    for (option, paths, longest) in [
        (
            "exclude_regions=\"steps,regex(.*p)\"",
            &["main", "main/solve", "main/solve/pack"][..],
            1,
        ),
        (
            "include_regions=\"startswith(so)\"",
            &[PATHS[0], PATHS[2], PATHS[3]],
            2,
        ),
        (
            "include_branches=solve",
            &[PATHS[0], PATHS[2], PATHS[3], PATHS[4]],
            2,
        ),
        ("level=phase", &PATHS[..2], 0),
    ] {
        let report = table(&site, &format!("runtime-report,{option}"));
        assert_eq!(report.paths(), paths, "{option}");
        assert!(
            report.number(paths[longest], "Max time/rank") >= 0.012,
            "{option}"
        );
    }
    let output = site.shell("CALI_CONFIG=runtime-report,level=high ./app");
    assert!(
        output.stderr.contains("level=high: give phase"),
        "{output:?}"
    );
}

#[test]
fn loops_are_cut_into_blocks_and_samples_named() {
    let site = serial();
    let text = site
        .shell("CALI_CONFIG=loop-report,iteration_interval=1,timeseries.maxrows=2 ./app")
        .stdout;
    let [summary, series] =
        ["Loop  ", "Block "].map(|it| TextTable::new(&text[text.find(it).unwrap()..]));
    assert_eq!(summary.number("steps", "Iterations"), 6.0);
    assert_eq!(
        (series.paths(), series.sum("Iterations")),
        (vec!["0".into(), "3".into()], 6.0)
    );
    assert_near(
        series.sum("Time (s)"),
        summary.number("steps", "Time (s)"),
        0.1,
    );

    let text = site
        .shell("CALI_CONFIG=sample-report,callpath ./app 0.04")
        .stderr;
    let samples = TextTable::new(&text);
    let burn = samples
        .paths()
        .into_iter()
        .find(|it| it.ends_with("/main/burn"));
    assert!(
        samples.number(&burn.expect(&text), "Time %") > 50.0,
        "{text}"
    );
}

#[test]
fn services_run_the_users_query() {
    let site = serial();
    for (services, ends) in [
        ("aggregate", "sum(sum#region.count)"),
        ("trace", "sum(region.count)"),
    ] {
        let output = site.shell(&format!(
            "CALI_SERVICES_ENABLE={services},event,timer,report \
             CALI_REPORT_CONFIG='select loop,{ends} as Ends where loop group by loop' ./app"
        ));
        assert_eq!(output.stdout, "loop  Ends \nsteps   13 \n");
    }
}

#[test]
fn ranks_share_one_report_and_hatchet_and_thicket_load_the_files() {
    let Some(site) = Site::with_mpi("openmpi") else {
        return;
    };
    let configs = "runtime-report(region.count,output=tree),mpi-report(output=calls),profile.mpi,\
                   spot(output=spot.cali,timeseries),event-trace(output=t.cali,trace.mpi),\
                   hatchet-region-profile,hatchet-region-profile(output.format=json-split),\
                   hatchet-sample-profile,hatchet-sample-profile(output.format=json-split)";
    site.shell(&format!(
        "$MPICC -O1 -DWITH_MPI $PROGRAMS/cali_outputs.c -lcaliper -o app
         CALI_CONFIG='{configs}' $MPIRUN -n 2 ./app 0.02
         cali-query --json t.cali t.1.cali -o t.json; cali-query --json spot.cali -o spot.json
         mkdir trace; mv t.cali t.1.cali trace"
    ));
    let [tree, calls] = ["tree", "calls"].map(|name| TextTable::new(&site.read(name)));
    let counts =
        ["min", "avg", "max"].map(|it| tree.number(PATHS[4], &format!("Calls/rank ({it})")));
    assert_eq!(counts, [6.0, 9.0, 12.0]);
    let barrier =
        ["Min time/rank", "Calls (total)"].map(|it| tree.number("main/steps/MPI_Barrier", it));
    assert_eq!(barrier, [calls.number("MPI_Barrier", "Time (min)"), 12.0]);
    assert_eq!(calls.number("MPI_Barrier", "Count (max)"), 6.0);
    assert!(calls.number("", "Time (min)") >= 0.12);
    assert!(!calls.paths().contains(&"MPI_Comm_rank".into()));

    let (solve_s, solve_j) = (
        2.0 * tree.number(PATHS[3], "Avg time/rank"),
        tree.number(PATHS[3], "Energy (J)"),
    );
    let trace = Report(site.report("trace"));
    assert_eq!(
        (trace.visits("pack"), &trace["run"]["ranks"]),
        (18, &2.into())
    );
    assert_near(number(&trace.region("solve")["exclusive_s"]), solve_s, 0.01);
    assert_near(number(&trace.region("solve")["energy_j"]), solve_j, 50.0);

    let Some(oracles) = Oracles::find() else {
        return;
    };
    let questions = [
        (
            "thicket spot.cali",
            "Total time (exc)",
            Some("Total energy (exc)"),
        ),
        ("hatchet spot.json", "time", Some("Total energy (exc)")),
        ("hatchet region_profile.cali", "time", Some("energy")),
        ("thicket region_profile.cali", "time", Some("energy")),
        ("hatchet region_profile.json", "time", Some("energy")),
        ("hatchet t.json", "time", None),
    ];
    let sampled = ["hatchet sample_profile.cali", "hatchet sample_profile.json"];
    let asked = [&questions.map(|it| it.0)[..], &sampled].concat();
    let answers = oracles.ask(&site.scratch, "profiles.py", &asked);
    let row = |answer: usize, name: &str| -> Value {
        let is_it = |row: &&Value| row["path"].as_array().unwrap().last().unwrap() == name;
        let mut rows = answers[answer]["paths"].as_array().unwrap().iter();
        rows.find(is_it).expect(asked[answer]).clone()
    };
    for (answer, (_, time, energy)) in questions.into_iter().enumerate() {
        assert_near(number(&row(answer, "solve")[time]), solve_s, 0.01);
        energy.inspect(|&it| assert_near(number(&row(answer, "solve")[it]), solve_j, 0.01));
    }
    assert_eq!(answers[0]["metadata"][0]["case"], "big, \"odd\"");
    for answer in questions.len()..asked.len() {
        assert_eq!(row(answer, "burn")["rows"], 2);
        assert_near(number(&row(answer, "burn")["time"]), 0.24, 50.0);
    }
}
