//! `cali-query` and `cali2traceevent`, on files that Caliper wrote.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::site::Site;
use crate::support::*;

/// A site in which `cali` is the corpus's folder, and the values that other readers get from it.
fn with_corpus() -> Option<(Site, Value)> {
    let corpus = repository("../shared/corpus");
    let Ok(expected) = std::fs::read(corpus.join("expected.json")) else {
        skip("../shared/corpus is missing");
        return None;
    };
    let site = Site::new();
    std::os::unix::fs::symlink(corpus.join("cali"), site.path("cali")).unwrap();
    let mut expected: Value = serde_json::from_slice(&expected).unwrap();
    Some((site, expected["files"].take()))
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn queries_give_the_totals_that_other_readers_get() {
    let Some((site, expected)) = with_corpus() else {
        return;
    };
    for (input, operation, condition) in [
        (
            "lulesh-2.2-exclusive.cali",
            "inclusive_sum(sum#time.duration)",
            "path",
        ),
        (
            "example-timeseries.cali",
            "inclusive_scale(sum#time.duration.ns,1e-9)",
            "path",
        ),
        (
            "sw4-cuda-activity.cali",
            "inclusive_sum(scale#sum#cupti.host.duration)",
            "path",
        ),
        (
            "ring-event-trace",
            "inclusive_scale(time.duration.ns,1e-9)",
            "path",
        ),
        (
            "lulesh-spot-two-channels.cali",
            "sum(inclusive#sum#time.duration)",
            "path,spot.channel=regionprofile",
        ),
    ] {
        let files = if input.ends_with(".cali") { "" } else { "/*" };
        let query =
            format!("select path,{operation} as s where {condition} group by path format json");
        let output = site.shell(&format!("cali-query -q '{query}' cali/{input}{files}"));
        assert_eq!(output.stderr, "");
        let rows = json(&output.stdout);
        for region in &expected[format!("cali/{input}")]["top_regions"]
            .as_array()
            .unwrap()[..3]
        {
            let is_it = |row: &&Value| {
                row["path"].as_str().unwrap().rsplit('/').next() == region["name"].as_str()
            };
            let seconds = rows
                .as_array()
                .unwrap()
                .iter()
                .filter(is_it)
                .map(|row| number(&row["s"]));
            assert_near(seconds.sum(), number(&region["inclusive_s"]), 1e-2);
        }
    }
}

#[test]
fn flags_pipes_and_gzip_give_the_querys_result() {
    let Some((site, _)) = with_corpus() else {
        return;
    };
    let query = "-q 'select event.end#region,count() where event.end#region, not event.end#region=worker \
                 group by event.end#region order by count format table'";
    let table = site
        .shell(&format!("cali-query {query} cali/ring-event-trace/*"))
        .stdout;
    let lines = Vec::from_iter(
        table
            .lines()
            .map(|it| it.split_whitespace().collect::<Vec<_>>()),
    );
    assert_eq!(lines[..2], [["event.end#region", "count"], ["main", "2"]]);
    assert_eq!(lines.last().unwrap(), &["descend", "28"]);
    let flags = "-t -s 'event.end#region,-event.end#region=worker' --aggregate count \
                 --aggregate-key event.end#region -S count";
    for command in [
        format!("cali-query {flags} cali/ring-event-trace/*"),
        format!("cali-query cali/ring-event-trace/* | gzip | cali-query {query}"),
    ] {
        assert_eq!(site.shell(&command).stdout, table, "{command}");
    }
    let globals = site
        .shell("cali-query -G -j cali/lulesh-spot-27ranks.cali")
        .stdout;
    assert_eq!(json(&globals)[0]["mpi.world.size"], 27);
}

#[test]
fn mistakes_are_named_and_nothing_is_lost() {
    let Some((site, _)) = with_corpus() else {
        return;
    };
    site.shell(
        "cp cali/ring-spot-2.15.cali a.cali; echo kept > out; head -c 5000 a.cali > cut.cali",
    );
    for (arguments, fails, words) in [
        ("a.cali -o ./a.cali", true, "is an input"),
        ("a.cali missing.cali -o out", true, "missing.cali"),
        ("out -o b", true, "line 1"),
        (
            "-q 'select sum(' a.cali -o out",
            true,
            "expected an argument at the end",
        ),
        ("-t -s regoin a.cali", false, "did you mean \"region\""),
        ("-T cut.cali", false, "breaks off in line"),
        ("-T -P spot a.cali", false, "--caliper-config"),
    ] {
        let output = site.try_shell(&format!("cali-query {arguments}"));
        assert!(
            output.stderr.contains(words),
            "{arguments}: {}",
            output.stderr
        );
        assert_eq!(output.code != 0, fails, "{arguments}");
    }
    site.shell("cmp a.cali cali/ring-spot-2.15.cali && test ! -e b");
    assert_eq!(site.read("out"), "kept\n");
}

#[test]
fn trace_events_have_each_visit() {
    let Some((site, expected)) = with_corpus() else {
        return;
    };
    site.shell("echo old > t.json; cali2traceevent --sort --pretty cali/ring-event-trace/* t.json");
    let (file, mut visits) = (json(&site.read("t.json")), BTreeMap::<_, Vec<f64>>::new());
    for event in file["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["ph"] == "X")
    {
        visits
            .entry(event["name"].to_string())
            .or_default()
            .push(number(&event["dur"]) / 1e6);
    }
    for region in expected["cali/ring-event-trace"]["top_regions"]
        .as_array()
        .unwrap()
    {
        let seconds = &visits[&region["name"].to_string()];
        assert_eq!(seconds.len(), region["visits"]);
        // Its visits nest.
        if region["name"] != "descend" {
            assert_near(seconds.iter().sum(), number(&region["inclusive_s"]), 1e-2);
        }
    }
    let printed = site.shell("cali2traceevent cali/ring-event-trace/*").stdout;
    assert_eq!(json(&printed), file);
}
