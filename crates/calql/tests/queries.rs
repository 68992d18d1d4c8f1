//! Queries on a small table, against figures worked out by hand.

use ergscope_calql::{Database, Importer, Node, Pipeline, Query, Row};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each with its path, rank and nanoseconds.
const RECORDS: [(&str, u64, u64); 6] = [
    ("main", 0, 10),
    ("main/b", 0, 20),
    ("main/a", 0, 30),
    ("main/a", 1, 50),
    ("main/a/b", 1, 70),
    ("", 1, 20),
];

fn run_on(records: &[(&str, u64, u64)], query: &Query) -> std::io::Result<String> {
    let (mut database, mut out) = (Database::default(), Vec::new());
    let mut pipeline = Pipeline::new(query, &mut database, &mut out);
    let region = database.nested("region");
    for &(names, rank, ns) in records {
        let mut row = Row::at(Node::NONE);
        for name in names.split('/').filter(|name| !name.is_empty()) {
            row.path = database.child(row.path, region, name.into())?;
        }
        row.push(database.count("rank"), rank);
        row.push(database.count("ns"), ns);
        pipeline.take(&mut database, &mut row)?;
    }
    pipeline.finish(&mut database)?;
    Ok(String::from_utf8(out).unwrap())
}

fn run(query: &str) -> String {
    run_on(&RECORDS, &Query::parse(query).unwrap()).unwrap()
}

fn run_on_file(file: &str, query: &str) -> String {
    let (mut database, mut out, mut row) = (Database::default(), Vec::new(), Row::default());
    let mut pipeline = Pipeline::new(&Query::parse(query).unwrap(), &mut database, &mut out);
    let mut importer = Importer::new(file.as_bytes());
    while importer.read(&mut database, &mut row).unwrap() {
        pipeline.take(&mut database, &mut row).unwrap();
    }
    pipeline.finish(&mut database).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_operation_has_calipers_name_and_value() {
    for (call, expected) in [
        ("count()", "count=2"),
        ("sum(ns)", "sum#ns=80"),
        ("min(ns)", "min#ns=30"),
        ("max(ns)", "max#ns=50"),
        ("avg(ns)", "avg#ns=40"),
        ("any(ns)", "any#ns=30"),
        ("variance(ns)", "variance#ns=100.000000"),
        ("percent_total(ns)", "percent_total#ns=40.000000"),
        ("ratio(ns,rank,2)", "ratio#ns/rank=160.000000"),
        ("scale(ns,0.5)", "scale#ns=40.000000"),
        ("scale_count(0.25)", "scount=0.500000"),
        ("inclusive_sum(ns)", "inclusive#ns=150"),
        ("inclusive_min(ns)", "imin#ns=30"),
        ("inclusive_max(ns)", "imax#ns=70"),
        ("inclusive_percent_total(ns)", "ipercent_total#ns=75.000000"),
        ("inclusive_ratio(ns,rank)", "iratio#ns/rank=75.000000"),
        ("inclusive_scale(ns,2)", "iscale#ns=300.000000"),
    ] {
        let lines = run(&format!("select path,{call} group by path format expand"));
        let wanted = format!("path=main/a,{expected}");
        assert!(lines.lines().any(|it| it == wanted), "{call}: {lines}");
    }
}

#[test]
fn conditions_and_derived_values_choose_records() {
    for (clauses, ns) in [
        ("where region=a", 150),
        ("WHERE NOT region", 20),
        ("where ns>20, ns<=50", 80),
        ("where rank!=0 and region=b", 70),
        ("where path=main/b", 20),
        ("let l=leaf() where l=b", 90),
        ("let t=truncate(ns,40) where t=40", 120),
        ("let r=ratio(ns,rank,2) where r>=100", 120),
        ("let s=sum(ns,rank) if rank=1, f=first(s,ns) where f<21", 30),
    ] {
        let query = format!("{clauses} select sum(ns) as ns group by none format expand");
        assert_eq!(run(&query), format!("ns={ns}\n"), "{clauses}");
    }
}

#[test]
fn tables_and_trees_are_aligned_and_sorted() {
    assert_eq!(
        run("select region,ns as \"Time (ns)\" where region order by rank desc,ns format table"),
        "region   Time (ns) \n\
         main/a          50 \n\
         main/a/b        70 \n\
         main            10 \n\
         main/b          20 \n\
         main/a          30 \n"
    );
    assert_eq!(
        run("select ns order by ns desc format tree"),
        "Path  ns   \nmain    10 \n  a   \n   |-   50 \n   |-   30 \n    b   70 \n  b     20 \n"
    );
}

#[test]
fn a_result_can_be_added_up_again() {
    let calls = "count(),sum(ns),min(ns),avg(ns)";
    let by_path = run(&format!("select {calls} group by path,rank"));
    let all = format!("select {calls} group by rank format expand");
    assert_eq!(
        run_on_file(&run(&format!("select {calls} group by rank")), &all),
        run(&all)
    );
    assert_eq!(run_on_file(&by_path, &all), run(&all));
}

#[test]
fn a_query_of_too_many_items_is_refused() {
    let query = |items: usize| format!("select a{} format table", ",a".repeat(items - 2));
    assert!(Query::parse(&query(4096)).is_ok());
    let error = Query::parse(&query(4097)).unwrap_err().to_string();
    assert!(error.contains("after 4096 items"), "{error}");
}

#[test]
fn a_mistake_is_shown_in_its_place() {
    for (query, words) in [
        (
            "selct x",
            "a clause (let, select, aggregate, where, group, order, format) at \"selct x\"",
        ),
        ("select summ(x)", "an operation (count, sum,"),
        ("select sum(x", "',' or ')' at the end"),
        ("select scale(x,y)", "a number to end scale"),
        ("select ratio(x)", "2 attribute(s)"),
        ("group path", "BY at \"path\""),
        ("where x=\"a", "a closing quote"),
        ("format tree(wide=1)", "one of [path-attributes,"),
    ] {
        let message = Query::parse(query).unwrap_err().to_string();
        assert!(message.contains(words), "{query}: {message}");
    }
}

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "select path", "select *", "select ns as x", "select avg(ns)", "select variance(region)",
    "select inclusive_sum(ns)", "select ratio(ns,rank)", "select max(path)", "select count()",
    "group by path", "group by region", "group by rank", "where ns>1", "where not path",
    "let ns=truncate(ns,0)", "let region=scale(ns,1e308)", "let path=first(ns)", "let x=leaf()",
    "order by x desc", "order by path", "format tree", "format tree(rank,4)", "format table(5)",
    "format json", "format json(object,pretty)", "format json-split", "format hatchet", ",", "(",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn any_query_gives_sound_text_or_an_error(
        words in prop::collection::vec(prop::sample::select(WORDS), 0..7),
        name in "[a温\"\\\\,=\u{1b}\n ]{1,70}",
    ) {
        let records = [&RECORDS[..], &[(&name, 2, u64::MAX)]].concat();
        let query = Query::parse(&words.join(" "));
        if let Some(text) = query.ok().and_then(|query| run_on(&records, &query).ok()) {
            prop_assert!(!text.contains('\u{1b}'), "{:?}", text);
            if text.starts_with(['[', '{']) {
                prop_assert!(serde_json::from_str::<serde_json::Value>(&text).is_ok(), "{}", text);
            }
        }
    }
}
