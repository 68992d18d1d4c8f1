//! The commands and flags that the pages name, against those that the binary has.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::assert_none;
use crate::pages::{PAGES, Page};
use crate::support::{ERGSCOPE, succeed, text};

/// Each command's long flags.
static FLAGS: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let listed = |arguments: &[&str], pattern| -> Vec<String> {
        let help = text(&succeed(Command::new(ERGSCOPE).args(arguments)).stdout);
        let rows = Regex::new(pattern).unwrap();
        let found = rows.captures_iter(&help).map(|row| row[1].to_owned());
        found.collect()
    };
    let commands = listed(&["--help"], r"(?m)^  ([a-z][\w-]*)  ").into_iter();
    let with_flags = commands.filter(|it| it != "help").map(|command| {
        let flags = listed(&[&command, "--help"], r"(?m)^  (?:-\w, |    )(--[\w-]+)");
        (command, flags)
    });
    with_flags.collect()
});

/// The long flags among these words, up to where another program's begin.
fn flags<'a>(command: &str, words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let is_ours = |word: &&str| {
        !["--", "|", "&&", "#"].contains(word) && (command != "cc" || word.starts_with('-'))
    };
    let names = words.take_while(is_ours).filter_map(|word| {
        let word = word.trim_start_matches('[');
        let end = word.find(|it: char| !it.is_alphanumeric() && it != '-');
        word.starts_with("--")
            .then(|| &word[..end.unwrap_or(word.len())])
    });
    names.collect()
}

/// Checks `ergscope run --x` and `run --x` in sentences, tables and synopses, which are never run.
fn unknown_names(page: &Page) -> Vec<String> {
    let synopses = page.blocks.iter().filter(|it| it.language == "text");
    let mut faults = Vec::new();
    for code in synopses.map(|it| &it.code).chain(&page.spans) {
        for line in code.text.lines() {
            let call = line.strip_prefix("ergscope ");
            let mut words = call.unwrap_or(line).split_whitespace();
            let command = words.next().unwrap_or_default();
            let is_word = command.chars().all(|it| it.is_ascii_lowercase());
            match FLAGS.get(command) {
                None if call.is_some() && is_word && command != "help" => {
                    faults.push(page.fault(code.line, format!("there is no command {command}")));
                }
                // Without `ergscope`, `cc` is the compiler.
                Some(known) if call.is_some() || command != "cc" => {
                    let mut unknown = flags(command, words);
                    unknown.retain(|flag| !known.iter().any(|it| it == flag));
                    let fault = |flag| page.fault(code.line, format!("{command} has no {flag}"));
                    faults.extend(unknown.iter().map(fault));
                }
                _ => {}
            }
        }
    }
    faults
}

/// Has the real parser read each call of ergscope in a command that cannot be run.
pub fn parse_only(command: &str) -> Result<(), String> {
    for line in command.replace("\\\n", " ").lines() {
        let words = shlex::split(line).unwrap_or_default();
        for simple in words.split(|it| ["|", "&&", ";", ">", ">>"].contains(&it.as_str())) {
            let is_call = |pair: &[String]| {
                let is_next = FLAGS.contains_key(&pair[1]) || simple[0] == "ergscope";
                pair[0].rsplit('/').next() == Some("ergscope") && is_next
            };
            let Some(start) = simple.windows(2).position(is_call) else {
                continue;
            };
            let arguments = simple[start + 1..].iter().map(String::as_str);
            let ours = arguments.take_while(|it| *it != "--");
            let ours: Vec<_> = match simple[start + 1].as_str() {
                "cc" => ["cc"]
                    .into_iter()
                    .chain(flags("cc", ours.skip(1)))
                    .collect(),
                _ => ours.collect(),
            };
            // The parser judges all that comes before `--help`, and then starts nothing.
            let mut parser = Command::new(ERGSCOPE);
            let output = parser.args(&ours).arg("--help").output().unwrap();
            if !output.status.success() {
                return Err(text(&output.stderr));
            }
        }
    }
    Ok(())
}

#[test]
fn every_command_and_flag_is_in_the_reference() {
    assert!(FLAGS["run"].len() > 30 && FLAGS["report"].contains(&"--json".to_owned()));
    let reference = PAGES.iter().find(|it| it.name() == "commands").unwrap();
    let mut faults = Vec::new();
    for (command, known) in FLAGS.iter() {
        let call = format!("ergscope {command}");
        if !reference.code().any(|it| it.text.starts_with(&call)) {
            faults.push(format!("{} lacks `{call}`", reference.path));
        }
        // Many commands share a flag, so only the pages that speak of this one count.
        let is_about = |page: &&Page| page.code().any(|it| it.text.contains(&call));
        let code = PAGES.iter().filter(is_about).flat_map(Page::code);
        let words = code.flat_map(|it| it.text.split_whitespace());
        let documented: Vec<_> = words.flat_map(|it| flags("", [it].into_iter())).collect();
        let missing = known.iter().filter(|it| !documented.contains(&it.as_str()));
        let missing = missing.filter(|it| *it != "--help");
        faults.extend(missing.map(|flag| format!("no page has `{call}` and its {flag}")));
    }
    assert_none(&faults);
}

#[test]
fn every_command_and_flag_in_the_text_exists() {
    assert_none(&PAGES.iter().flat_map(unknown_names).collect::<Vec<_>>());
}

#[test]
fn wrong_commands_and_flags_are_found() {
    let spans =
        "`ergscope report RUN [--json] [--jsn]`\n`run --fast -- app --own`\n`ergscope show`";
    assert_eq!(
        unknown_names(&Page::parse("new.md", spans)),
        [
            "new.md:1: report has no --jsn",
            "new.md:2: run has no --fast",
            "new.md:3: there is no command show"
        ]
    );
    assert_eq!(parse_only("flux run ergscope run -q -- app --own"), Ok(()));
    for wrong in ["run --fast -- app", "report x --view nothing", "show x"] {
        assert!(parse_only(&format!("ergscope {wrong}")).is_err(), "{wrong}");
    }
}
