//! `ergscope view -o`.

use std::fs;

use crate::served::*;
use crate::support::*;

#[test]
fn a_long_run_is_coarsened_and_says_so_and_loses_no_visit() {
    const EVENTS: i64 = 3_200_000;
    let scratch = Scratch::new();
    let program = scratch.compile("bench/export/events.c", &[]);
    succeed(
        scratch
            .run(&["--mode=trace"])
            .arg(program)
            .arg(EVENTS.to_string()),
    );
    let (said, html, data) = single_file(&scratch, &[RUN]);
    assert!(html.len() <= 20_000_000);
    let note = data["timeline"]["notes"][0].as_str().unwrap();
    assert!(
        note.contains("visits shorter than") && said.contains(note),
        "{said}"
    );
    assert!(integer(&data["timeline"]["resolution_ns"]) > 0);
    let visits = list(&data["rows"])
        .iter()
        .flat_map(pieces)
        .map(|it| it.count);
    assert_eq!(visits.sum::<i64>(), EVENTS / 2 + 2);
}

#[test]
fn names_and_commands_never_become_markup() {
    let (scratch, name) = (Scratch::new(), "</script><!--<img src=x>");
    let table = format!("name,start_ns,end_ns\n{name},0,1000000000\n");
    fs::create_dir(scratch.path("<")).unwrap();
    fs::write(scratch.path("</title><b>&lt;.csv"), table).unwrap();
    fs::write(
        scratch.path("log.csv"),
        "time_s,energy_j\n0,0\n0.5,40\n1,100\n",
    )
    .unwrap();
    let (said, html, data) = single_file(&scratch, &["</title><b>&lt;.csv", "--sensor", "log.csv"]);
    assert_eq!(said, "");
    assert!(html.contains("<title>&lt;/title>&lt;b>&amp;lt;.csv · ergscope</title>"));
    assert!(html.contains("default-src 'none'") && html.contains("connect-src 'none'"));
    let html = html.to_lowercase();
    assert!(html.matches("</script").count() == 2 && !html.contains("<!--"));
    assert_eq!(html.matches("</style").count(), 1);
    let row = pieces(&data["rows"][0]);
    assert_eq!(data["timeline"]["names"][row[0].name]["text"], name);
    assert_eq!(data["timeline"]["resolution_ns"], 0);
    assert_near(
        list(&data["power"][0]["joules"]).iter().map(number).sum(),
        100.0,
        1e-4,
    );
}

#[test]
fn only_an_html_file_is_replaced_and_only_by_a_whole_one() {
    let scratch = Scratch::new();
    succeed(scratch.run(&[]).arg("true"));
    fs::write(scratch.path("a.csv"), "name,start_ns,end_ns\na,0,9\n").unwrap();
    let view = |arguments: &[&str]| {
        let output = scratch
            .ergscope()
            .arg("view")
            .args(arguments)
            .output()
            .unwrap();
        (output.status.code(), text(&output.stderr))
    };
    assert_eq!(
        view(&["a.csv", "-o", "new/a.html"]),
        (Some(0), String::new())
    );
    let files = ["a.csv", "new/a.html", "run.erg/run.json"].map(|it| scratch.path(it));
    let contents = || files.each_ref().map(|it| fs::read(it).unwrap());
    let before = contents();
    for (arguments, cause) in [
        (&["a.csv", "-o", "new/a.html"][..], "--force"),
        (&["a.csv", "-o", "a.csv", "--force"], "not HTML"),
        (&["a.csv", "-o", "run.erg/run.json", "--force"], "not HTML"),
        (&["a.csv", "-o", "run.erg/node-x.ergs"], "part of a run"),
        (&["a.csv", "-o", RUN, "--force"], "is a folder"),
        (
            &["a.csv", "-o", "new/a.html", "--force", "--region=b"],
            "no region",
        ),
        (&["missing", "-o", "new/b.html"], "missing"),
    ] {
        let (status, said) = view(arguments);
        assert!(
            status == Some(2) && said.contains(cause),
            "{arguments:?}: {said}"
        );
    }
    let mut full = scratch.command("sh");
    full.args([
        "-c",
        "ulimit -f 1; exec \"$0\" view a.csv -o new/a.html --force",
        ERGSCOPE,
    ]);
    assert_eq!(full.output().unwrap().status.code(), Some(2));
    assert!(contents() == before);
    assert_eq!(fs::read_dir(scratch.path("new")).unwrap().count(), 1);

    assert_eq!(view(&[RUN, "-o", "new/a.html", "--force"]).0, Some(0));
    assert!(contents()[1] != before[1]);
}
