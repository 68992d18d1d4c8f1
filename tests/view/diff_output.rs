//! A diff as text, Markdown, CSV and a flame graph, as other programs read them.

use std::fs;

use serde_json::Value;

use crate::diff::{TWO_TRACES, assert_ends, command, write_repeats, write_two_traces};
use crate::made_up::write_regions;
use crate::support::{Scratch, assert_near, number, skip, succeed, text};

/// Prints the frames of the SVG, the code in the HTML, or the rows of the CSV.
const READER: &str = r#"
import csv, json, sys
from xml.etree import ElementTree
path = sys.argv[1]
if path.endswith(".csv"):
    print(json.dumps(list(csv.DictReader(open(path, newline="")))))
    sys.exit()
content = open(path).read()
root = ElementTree.fromstring(content if path.endswith(".svg") else f"<html>{content}</html>")
frames = [{"tip": g[0].text, **g[1].attrib} for g in root.findall("{*}g")]
tags = sorted({element.tag.split("}")[-1] for element in root.iter()})
print(json.dumps({"frames": frames, "tags": tags, "code": [it.text for it in root.iter("code")]}))
"#;

const AWKWARD: [&str; 8] = [
    "</script><b>&amp;",
    "=1+1",
    "a|b",
    "a\\|b",
    "`x``y",
    "[a](b) *c* @d",
    "\x1b[2J\u{202e}",
    "two\nlines",
];
/// As people are shown them.
fn visible(name: &str) -> String {
    name.replace('\x1b', r"\x1b")
        .replace('\u{202e}', r"\u{202e}")
        .replace('\n', r"\n")
}

fn read(scratch: &Scratch, file: &str) -> Value {
    let output = succeed(scratch.command("python3").args(["-c", READER, file]));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn printed(scratch: &Scratch, arguments: &str) -> String {
    text(&succeed(&mut command(scratch, arguments)).stdout)
}

#[track_caller]
fn frame<'a>(graph: &'a Value, name: &str) -> &'a Value {
    let mut frames = graph["frames"].as_array().unwrap().iter();
    let found = frames.find(|it| it["tip"].as_str().unwrap().lines().next() == Some(name));
    found.unwrap_or_else(|| panic!("no {name} in {graph:#}"))
}

/// How much redder than blue it is.
fn warmth(frame: &Value) -> i32 {
    let part = |at: usize| i32::from_str_radix(&frame["fill"].as_str().unwrap()[at..at + 2], 16);
    part(1).unwrap() - part(5).unwrap()
}

fn with_awkward_names() -> Scratch {
    let scratch = Scratch::new();
    write_regions(&scratch, "<a>", &AWKWARD.map(|name| (name, 10.0)));
    write_regions(&scratch, "b", &AWKWARD.map(|name| (name, 12.0)));
    scratch
}

#[test]
fn the_text_has_each_kind_of_change() {
    let scratch = Scratch::new();
    write_two_traces(&scratch);
    let said = Vec::from_iter(printed(&scratch, TWO_TRACES).split_whitespace()).join(" ");
    for words in [
        "time 702 ms 803 ms +101 ms +14.4%",
        "gemm kernel 400 ms 500 ms +100 ms +25.0%",
        "host_to_device copy 2 3 +1 +50.0%",
        "host_to_device copy 2.10 MB 3.15 MB",
        "Appeared Kind Before After new kernel 0 s 100 ms",
        "Vanished Kind Before After old kernel 100 ms 0 s",
        "torch.gpu H100 → H200",
    ] {
        assert!(said.contains(words), "no {words:?} in {said}");
    }
}

#[test]
fn names_stay_text_in_the_terminal_the_csv_and_the_flame_graph() {
    let scratch = with_awkward_names();
    let terminal = printed(&scratch, "<a> b --flamegraph graph.svg");
    fs::write(scratch.path("diff.csv"), printed(&scratch, "<a> b --csv")).unwrap();
    let (graph, rows) = (read(&scratch, "graph.svg"), read(&scratch, "diff.csv"));
    assert_eq!(
        graph["tags"],
        serde_json::json!(["g", "rect", "svg", "text", "title"])
    );
    assert!(!terminal.contains(['\x1b', '\u{202e}']));
    for name in AWKWARD {
        assert!(terminal.contains(&visible(name)), "{terminal}");
        frame(&graph, &visible(name));
        let cell = name.replace("=1", "'=1");
        assert!(
            rows.as_array()
                .unwrap()
                .iter()
                .any(|row| row["name"] == cell),
            "{name:?}"
        );
    }
}

#[test]
fn names_stay_text_in_githubs_markdown() {
    let scratch = with_awkward_names();
    fs::write(
        scratch.path("diff.md"),
        printed(&scratch, "<a> b --markdown"),
    )
    .unwrap();
    let arguments = ["--unsafe", "-e", "table", "-e", "autolink", "diff.md"];
    let Ok(rendered) = scratch.command("cmark-gfm").args(arguments).output() else {
        return skip("cmark-gfm is absent");
    };
    fs::write(scratch.path("diff.html"), rendered.stdout).unwrap();
    let page = read(&scratch, "diff.html");
    let tags = [
        "code", "html", "p", "pre", "table", "tbody", "td", "th", "thead", "tr",
    ];
    assert_eq!(page["tags"], serde_json::json!(tags));
    for name in AWKWARD.into_iter().chain(["<a>"]) {
        let shown = visible(name).replace(r"\|", r"\x5c|");
        assert!(
            page["code"].as_array().unwrap().contains(&shown.into()),
            "{name:?} in {page:#}"
        );
    }
}

#[test]
fn the_flame_graph_shows_what_grew_what_is_new_and_what_is_gone() {
    let scratch = Scratch::new();
    write_two_traces(&scratch);
    let width = |frame: &Value| 1.0 + number(&frame["width"].as_str().unwrap().parse().unwrap());
    for (weight, gemm_over_old) in [("time", 5.0), ("energy", 10.0)] {
        printed(
            &scratch,
            &format!("{TWO_TRACES} --flamegraph g.svg --force --weight {weight}"),
        );
        let graph = read(&scratch, "g.svg");
        let [gemm, new, old] = ["gemm", "new", "old"].map(|name| frame(&graph, name));
        assert!(
            warmth(old) < 0 && 0 < warmth(gemm) && warmth(gemm) < warmth(new),
            "{graph:#}"
        );
        assert_near(width(gemm) / width(old), gemm_over_old, 3.0);
    }
    printed(
        &scratch,
        &format!("{} --flamegraph noise.svg", write_repeats(&scratch)),
    );
    let graph = read(&scratch, "noise.svg");
    assert!(warmth(frame(&graph, "noisy")) == 0 && warmth(frame(&graph, "steady")) > 0);
}

#[test]
fn the_flame_graph_replaces_nothing_by_mistake_and_is_never_empty() {
    let scratch = Scratch::new();
    write_two_traces(&scratch);
    fs::write(scratch.path("mine.svg"), "mine").unwrap();
    for (options, words) in [
        (
            "mine.svg",
            "give --flamegraph another name, or replace it with --force",
        ),
        ("a.json --force", "is an input"),
        ("a.csv --force --before-sensor a.csv", "is an input"),
        (
            "mine.svg --force --weight energy",
            "not every run has joules",
        ),
        (
            "mine.svg --force --weight samples",
            "not every run has samples",
        ),
    ] {
        assert_ends(
            &mut command(&scratch, &format!("a.json b.json --flamegraph {options}")),
            2,
            words,
        );
    }
    assert_eq!(fs::read(scratch.path("mine.svg")).unwrap(), b"mine");
}
