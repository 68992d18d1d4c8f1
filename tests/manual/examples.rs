//! Runs every code block: a page from top to bottom, in a folder of its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use crate::machine::Machine;
use crate::pages::{Block, PAGES, Page, Passage};
use crate::shell::{Shell, is_complete};
use crate::support::Report;
use crate::{assert_none, not_run, options};

/// Languages of what is only shown.
const SHOWN: [&str; 3] = ["text", "json", "jsonc"];

/// The file that a block of another language becomes, and the command that tries it.
const FILES: [(&str, &str, &str); 7] = [
    ("c", "app.c", "cc -Wall -Werror -fsyntax-only $OWN app.c"),
    (
        "cpp",
        "app.cpp",
        "c++ -Wall -Werror -fsyntax-only $OWN app.cpp",
    ),
    ("fortran", "app.f90", "gfortran -fsyntax-only $OWN app.f90"),
    ("rust", "app.rs", "build-rust app.rs && ./app-rust"),
    ("python", "example.py", "python-with-readers example.py"),
    (
        "toml",
        "ergscope.toml",
        "ergscope config --vars; rm ergscope.toml",
    ),
    ("csv", "example.csv", "ergscope report example.csv"),
];

/// One command, or one block of another language.
pub struct Example<'a> {
    language: &'a str,
    pub code: Passage,
    /// The lines that a `console` block shows after the command.
    shown: Vec<&'a str>,
}

pub fn examples(page: &Page) -> Vec<Example<'_>> {
    let blocks = page.blocks.iter();
    let run = blocks.filter(|it| !SHOWN.contains(&it.language.as_str()));
    run.flat_map(examples_in).collect()
}

fn examples_in(block: &Block) -> Vec<Example<'_>> {
    let example = |line, text: &str| Example {
        language: &block.language,
        code: Passage {
            line,
            text: text.to_owned(),
        },
        shown: Vec::new(),
    };
    let prompt = match block.language.as_str() {
        "sh" | "bash" => "",
        "console" => "$ ",
        _ => return vec![example(block.code.line, &block.code.text)],
    };
    let (mut all, mut is_open) = (Vec::<Example>::new(), false);
    for (line, text) in (block.code.line..).zip(block.code.text.lines()) {
        match (text.strip_prefix(prompt), all.last_mut()) {
            (_, Some(last)) if is_open => last.code.text += &format!("\n{text}"),
            (Some(it), _) if it.is_empty() || it.starts_with('#') => continue,
            (None, Some(last)) => {
                last.shown.push(text);
                continue;
            }
            (command, _) => all.push(example(line, command.unwrap_or(text))),
        }
        is_open = !is_complete(&all.last().unwrap().code.text);
    }
    all
}

/// The first line that the output lacks. Lines may be wrapped or padded, and `…` is any text.
fn first_missing<'a>(shown: &[&'a str], output: &str) -> Option<&'a str> {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let output = squeeze(output);
    let mut rest = output.as_str();
    shown.iter().copied().find(|line| {
        !line.split('…').all(|part| {
            let after = rest.split_once(&squeeze(part)).map(|it| it.1);
            after.inspect(|after| rest = after).is_some()
        })
    })
}

fn run(example: &Example, shell: &Shell) -> Result<(), String> {
    let (language, code) = (example.language, &example.code.text);
    let command = if ["sh", "bash", "console"].contains(&language) {
        code.clone()
    } else if let Some((_, file, command)) = FILES.iter().find(|it| it.0 == language) {
        fs::write(shell.folder().join(file), code).unwrap();
        command.replace("$OWN", "$(ergscope config --cflags)")
    } else {
        return Err(format!("{language:?} cannot be run; output is `text`"));
    };
    shell.provide_for(code)?;
    let earlier = runs(shell);
    let outcome = shell.run(&command);
    let fault = |cause: String| Err(format!("{cause}, after:\n{}", outcome.output));
    if let Some(line) = first_missing(&example.shown, &outcome.output) {
        return fault(format!("it did not print `{line}`"));
    }
    let is_trouble = |line: &&str| {
        let starts = ["ergscope:", "error:", "warning:"];
        starts.iter().any(|it| line.starts_with(it))
    };
    if outcome.status.is_some() && example.shown.iter().any(is_trouble) {
        return Ok(());
    }
    // A gate's verdict follows the machine's load.
    let is_verdict = outcome.status == Some(1) && code.contains("--fail-above");
    if outcome.status != Some(0) && !is_verdict {
        return fault(format!("it ended with status {:?}", outcome.status));
    }
    // The rest are mistakes after which ergscope lets the program go on.
    let mut notes = outcome.output.lines().filter(is_trouble);
    if let Some(note) = notes.find(|it| it.contains("not supported")) {
        return fault(note.into());
    }
    for run in runs(shell).difference(&earlier) {
        let report = Report::of(
            shell
                .command("ergscope")
                .args(["report", "--json"])
                .arg(run),
        );
        let codes = ["not_measured", "incomplete", "region_mismatch"];
        if let Some(warning) = codes.iter().flat_map(|it| report.warnings(it)).next() {
            return fault(format!("its run warns: {warning}"));
        }
    }
    Ok(())
}

fn runs(shell: &Shell) -> BTreeSet<PathBuf> {
    let files = fs::read_dir(shell.folder()).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|it| it.join("run.json").exists()).collect()
}

fn faults(page: &Page, machine: &Machine) -> Vec<String> {
    let (shell, start) = (Shell::new(machine, page.name()), Instant::now());
    let (mut faults, mut counts) = (Vec::new(), [0; 2]);
    for example in examples(page) {
        let Passage { line, text } = &example.code;
        let is_listed = not_run::is_listed(page, text);
        counts[usize::from(is_listed)] += 1;
        let result = match is_listed {
            true => options::parse_only(text),
            false => run(&example, &shell),
        };
        let first = text.lines().next().unwrap_or_default();
        faults.extend(
            result
                .err()
                .map(|it| page.fault(*line, format!("`{first}`: {it}"))),
        );
    }
    let ([run, listed], seconds) = (counts, start.elapsed().as_secs_f64());
    println!("{}: {run} run, {listed} not, {seconds:.1} s", page.path);
    faults
}

#[test]
fn every_example_works() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let chosen = std::env::var("TEST_PAGES").ok();
    let is_chosen = |page: &&Page| {
        let is_among = |names: &String| names.split(',').any(|it| it == page.name());
        chosen.as_ref().is_none_or(is_among)
    };
    let pages: Vec<_> = PAGES.iter().filter(is_chosen).collect();
    assert!(!pages.is_empty(), "TEST_PAGES names no page");
    let (queue, all) = (Mutex::new(pages), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().pop();
    std::thread::scope(|scope| {
        // The examples wait for about half of their time.
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(page) = next() {
                    let found = faults(page, &machine);
                    all.lock().unwrap().extend(found);
                }
            });
        }
    });

    let new = faults(&Page::parse("new.md", MISTAKES), &machine);
    let lines = new.iter().map(|it| it.split(':').nth(1).unwrap());
    let expected = ["4", "5", "6", "7", "12", "16", "19", "22"];
    assert_eq!(lines.collect::<Vec<_>>(), expected, "{new:#?}");
    assert_none(&all.into_inner().unwrap());
}

/// A page that shows that the test can fail, in each of its ways.
const MISTAKES: &str = r#"```sh
folder=a; mkdir "$folder" && cd "$folder"
test "${PWD##*/}" = "$folder" && cd ..
ergscope report lost.erg | cat
ergscope run --counters nothing -- true
git --version
bench-that-is-not-listed
```
```console
$ echo one two three
one … three
$ echo one two three
three … one
```
```c
int main(void) { ergscope_lost(); }
```
```
true
```
```toml
fast = true
```
"#;
