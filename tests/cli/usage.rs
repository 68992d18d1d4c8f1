//! Exit statuses, closed pipes, completions and man pages.

use std::fs::File;

use crate::sandbox::{Outcome, Sandbox, assert_mentions};

#[test]
fn bad_usage_of_run_is_125_and_of_the_rest_2() {
    let sandbox = Sandbox::new();
    for (arguments, status) in [
        (&["run"][..], 125),
        (&["run", "--nonsense", "--", "true"], 125),
        (&["run", "--mode", "fast", "--", "true"], 125),
        (&[], 2),
        (&["nonsense"], 2),
        (&["config"], 2),
        (&["doctor", "--nonsense"], 2),
        (&["completions", "nonsense"], 2),
    ] {
        let (stdout, stderr) = sandbox.ergscope(arguments).ends_with(status);
        assert_eq!(stdout, "");
        assert_ne!(stderr, "");
    }
}

#[test]
fn a_wrong_or_misplaced_word_is_told_its_cure() {
    let sandbox = Sandbox::new();
    sandbox.write("work/app", "");
    sandbox.write("work/app.folded", "main;solve 5\n");
    sandbox.write("work/a.csv", "name,start_ns,end_ns\na,0,5\n");
    for (line, status, cure) in [
        ("report app.folded", 2, "written, but not read"),
        ("export a.csv --to otf2 -o app.otf2", 2, "needs that name"),
        ("run --filter absent -- true", 125, "check its name"),
        ("doctor --sysfs absent", 2, "check --sysfs"),
        ("./app", 2, "ergscope run -- PROGRAM"),
        ("report app energy", 2, "--view energy"),
        ("report app --json -o out.json", 2, "> FILE"),
        ("report app --shard 0/2 --csv -o out", 2, "takes no --view"),
        ("view app out.html", 2, "put -o before it"),
        ("run --pc-sampling host-trap -- true", 127, "two with ="),
    ] {
        let mut command = sandbox.ergscope(&Vec::from_iter(line.split(' ')));
        assert_mentions(&command.ends_with(status).1, &[cure]);
    }
}

#[test]
fn help_and_version_go_to_stdout() {
    let sandbox = Sandbox::new();
    let version = sandbox.ergscope(&["--version"]).stdout_text();
    assert_eq!(version, format!("ergscope {}\n", env!("CARGO_PKG_VERSION")));
    let help = sandbox.ergscope(&["run", "--help"]).stdout_text();
    assert_mentions(
        &help,
        &["--trace-limit", "1GiB", "ergscope.toml", "\nGPUs:\n"],
    );
}

#[test]
fn options_after_the_program_are_the_programs() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.ergscope(&["run", "--sysfs", "../sys", "printf", "%s,", "--mode", "-o"]);
    assert_eq!(run.ends_with(0).0, "--mode,-o,");
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let sandbox = Sandbox::new();
    for arguments in [
        &["--help"][..],
        &["doctor", "--sysfs", "../sys"],
        &["list", "--json", "--sysfs", "../sys"],
        &["config", "--vars"],
        &["env"],
        &["completions", "bash"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            sandbox.ergscope(arguments).stdout(writer).ends_with(0).1,
            ""
        );
    }
}

#[test]
fn an_error_stays_one_where_nobody_reads_it() {
    let sandbox = Sandbox::new();
    for arguments in [
        &["report", "missing.erg"][..],
        &["report", "--no-such-flag"],
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = sandbox.ergscope(arguments);
        command.stderr(writer.try_clone().unwrap()).stdout(writer);
        assert_eq!(command.status().unwrap().code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn a_full_disk_under_stdout_is_an_error() {
    let sandbox = Sandbox::new();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let (_, stderr) = sandbox
        .ergscope(&["config", "--vars"])
        .stdout(full)
        .ends_with(2);
    assert_mentions(&stderr, &["stdout", "No space left"]);
}

#[test]
fn bash_completes_the_options_of_run() {
    let script = r#"
        eval "$(ergscope completions bash)"
        COMP_WORDS=(ergscope run --sensor-) COMP_CWORD=2
        _ergscope ergscope --sensor- run
        echo "${COMPREPLY[@]}""#;
    let offered = Sandbox::new()
        .command("bash")
        .args(["-c", script])
        .stdout_text();
    assert_eq!(offered, "--sensor-period\n");
}

#[test]
fn man_pages_hold_every_command_and_option_of_the_help() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("new/man1");
    sandbox.ergscope(&["man"]).arg(&folder).ends_with(0);
    let page = |name: &str| {
        let roff = std::fs::read_to_string(folder.join(format!("{name}.1"))).unwrap();
        roff.replace("\\-", "-")
    };
    let help = sandbox.ergscope(&["--help"]).stdout_text();
    let rows = help.lines().filter_map(|line| line.strip_prefix("  "));
    let names = rows.filter_map(|row| row.split(' ').next());
    let commands: Vec<_> = names
        .filter(|name| name.starts_with(char::is_alphabetic) && *name != "help")
        .collect();
    assert_eq!(folder.read_dir().unwrap().count(), commands.len() + 1);
    for command in commands {
        assert_mentions(&page("ergscope"), &[&format!("ergscope-{command}(1)")]);
        let help = sandbox.ergscope(&[command, "--help"]).stdout_text();
        let words = help.split(|c: char| !c.is_alphanumeric() && c != '-');
        let options: Vec<_> = words.filter(|word| word.starts_with("--")).collect();
        assert_mentions(&page(&format!("ergscope-{command}")), &options);
    }
    assert_mentions(&page("ergscope-run"), &["--trace-limit", "ergscope.toml"]);
}

#[test]
fn man_pages_do_not_replace_a_file_that_is_given_as_their_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "mine");
    let notes = sandbox.path("notes");
    let (_, stderr) = sandbox.ergscope(&["man"]).arg(&notes).ends_with(2);
    assert_mentions(&stderr, &["notes", "name a folder"]);
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "mine");
}
