//! Flags, variables and `ergscope.toml`, as `config --vars` shows them.

use std::process::Command;

use crate::sandbox::{Outcome, Sandbox, assert_mentions};

const FILE: &str = "work/ergscope.toml";

fn vars(sandbox: &Sandbox) -> Command {
    sandbox.ergscope(&["config", "--vars"])
}

/// The value and the source in the row of `key`.
#[track_caller]
fn row<'a>(table: &'a str, key: &str) -> [&'a str; 2] {
    let line = table
        .lines()
        .find(|line| line.starts_with(&format!("{key} ")));
    let cells = line.unwrap().split("  ").map(str::trim);
    let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
    [cells[2], cells[3]]
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write(
        FILE,
        "delay = 1\nduration = 1\nsensor-period = '1s'\nforce = true\n",
    );
    let table = vars(&sandbox)
        .args(["--delay", "9", "--delay", "3", "--force=off"])
        .envs([("ERGSCOPE_DELAY", "2"), ("ERGSCOPE_DURATION", "2")])
        .env("ERGSCOPE_SENSOR_PERIOD", "")
        .stdout_text();
    assert_eq!(row(&table, "delay"), ["3s", "--delay"]);
    assert_eq!(row(&table, "duration"), ["2s", "ERGSCOPE_DURATION"]);
    assert_eq!(row(&table, "sensor-period"), ["1s", "ergscope.toml:3"]);
    assert_eq!(row(&table, "force"), ["off", "--force"]);
    assert_eq!(row(&table, "trace-limit"), ["1GiB", "default"]);
}

#[test]
fn every_setting_has_a_flag_a_variable_a_key_and_a_row_in_the_manual() {
    let values = [
        ("output", "out.erg"),
        ("force", "on"),
        ("mode", "profile"),
        ("trace-limit", "3MiB"),
        ("sample-hz", "250"),
        ("sampler", "timer"),
        ("sensor-period", "250us"),
        ("sensors", "package-0,rocm_smi:::energy_count:device=0"),
        ("sysfs", "/host/sys"),
        ("delay", "2s"),
        ("duration", "5min"),
        ("start-paused", "on"),
        ("filter", "hot.filter"),
        ("throttle", "off"),
        ("repeat", "5"),
        ("counters", "page-faults"),
        ("mpi", "off"),
        ("gpu", "off"),
        ("amd-tracer", "hip"),
        ("hsa-calls", "on"),
        ("gpu-arguments", "on"),
        ("call-stacks", "on"),
        ("gpu-counters", "SQ_WAVES,dram__bytes.sum"),
        ("kernels", "^gemm<[0-9]+>|#;$"),
        ("pc-sampling", "host-trap"),
        ("pc-interval", "4096"),
        ("openmp", "off"),
        ("kokkos", "off"),
        ("torch", "on"),
        ("separate", "on"),
        ("separate-limit", "90s"),
        ("clock", "boot"),
        ("env-prefix", "APPTAINERENV_"),
        ("quiet", "on"),
    ];
    let sandbox = Sandbox::new();
    let defaults = vars(&sandbox).stdout_text();
    assert_eq!(defaults.lines().skip(1).count(), values.len());
    for (key, value) in values {
        let flag = format!("--{key}");
        let variable = format!("ERGSCOPE_{}", key.to_uppercase().replace('-', "_"));
        sandbox.write(FILE, format!("{key} = \"{value}\""));
        let by_key = vars(&sandbox).stdout_text();
        let by_variable = vars(&sandbox).env(&variable, value).stdout_text();
        let by_flag = vars(&sandbox).arg(format!("{flag}={value}")).stdout_text();
        assert_eq!(row(&by_key, key), [value, "ergscope.toml:1"]);
        assert_eq!(row(&by_variable, key), [value, &variable]);
        assert_eq!(row(&by_flag, key), [value, &flag]);
        assert_mentions(
            include_str!("../../docs/commands.md"),
            &[&format!("`{flag}")],
        );
    }
}

#[test]
fn the_users_file_serves_only_where_the_folder_has_none() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.config/ergscope/ergscope.toml", "mode = 'trace'");
    sandbox.write("xdg/ergscope/ergscope.toml", "mode = 'profile'");
    let mode = |command: &mut Command| row(&command.stdout_text(), "mode")[0].to_owned();
    assert_eq!(mode(&mut vars(&sandbox)), "trace");
    assert_eq!(
        mode(vars(&sandbox).env("XDG_CONFIG_HOME", sandbox.path("xdg"))),
        "profile"
    );
    sandbox.write(FILE, "");
    assert_eq!(mode(&mut vars(&sandbox)), "auto");
}

#[test]
fn values_are_read_as_people_type_them() {
    let sandbox = Sandbox::new();
    let in_home = sandbox.path("home/runs").display().to_string();
    for (key, typed, meant) in [
        ("sensor-period", "10 ms", "10ms"),
        ("sensor-period", "10MS\r", "10ms"),
        ("sensor-period", "'0.5ms'", "500us"),
        ("sensor-period", "0,001 s", "1ms"),
        ("sensor-period", "1,5ms", "1500us"),
        ("sensor-period", "250\u{a0}µs", "250us"),
        ("sensor-period", "1e-3s", "1ms"),
        ("sensor-period", "1_000us", "1ms"),
        ("delay", ".25", "250ms"),
        ("delay", "0", "-"),
        ("duration", "1m30s", "90s"),
        ("duration", "2 Hours", "2h"),
        ("trace-limit", "2g", "2GiB"),
        ("trace-limit", "1.5 gib", "1536MiB"),
        ("trace-limit", "500MB", "500MB"),
        ("trace-limit", "4096", "4KiB"),
        ("trace-limit", "0", "0B"),
        ("mode", " Profile ", "profile"),
        ("quiet", "YES", "on"),
        ("quiet", "1", "on"),
        ("gpu", "False", "off"),
        ("sample-hz", "off", "0"),
        ("sample-hz", "1.5 kHz", "1500"),
        ("output", "~/runs", &in_home),
    ] {
        let variable = format!("ERGSCOPE_{}", key.to_uppercase().replace('-', "_"));
        let table = vars(&sandbox).env(variable, typed).stdout_text();
        assert_eq!(row(&table, key)[0], meant, "{key} = {typed:?}");
    }
}

#[test]
fn a_bad_value_is_refused_with_its_source_and_cause() {
    let sandbox = Sandbox::new();
    for (flag, value, cause) in [
        ("--sample-hz", "1e6", "up to 10000"),
        ("--sample-hz", "2.5", "whole number"),
        ("--mode", "fast", "auto, trace, profile"),
        ("--gpu", "maybe", "on or off"),
        ("--sensor-period", "10", "unit is missing"),
        ("--sensor-period", "0", "above zero"),
        ("--sensor-period", "0.01ns", "too small"),
        ("--sensor-period", "1,500ms", "decimals or thousands"),
        ("--delay", "-1", "negative"),
        ("--delay", "1 000", "unit is missing"),
        ("--delay", "soon", "give a number"),
        ("--delay", "nan", "give a number"),
        ("--delay", "1:30", "give a number"),
        ("--delay", "1.2.3s", "not a number"),
        ("--duration", "3 weeks", "\"weeks\" is no unit"),
        ("--duration", "1e999", "too large"),
        ("--trace-limit", "1 GiB 2", "give a size"),
        ("--trace-limit", "99999999TiB", "too large"),
        ("--output", "", "path of a folder"),
    ] {
        let mut run = sandbox.ergscope(&["run", flag, value, "--", "touch", "started"]);
        assert_mentions(&run.ends_with(125).1, &[flag, &format!("{value:?}"), cause]);
    }
    assert!(!sandbox.path("work/started").exists());
    let (_, stderr) = vars(&sandbox).env("ERGSCOPE_SAMPLE_HZ", "-9").ends_with(2);
    assert_mentions(&stderr, &["ERGSCOPE_SAMPLE_HZ", "0 for none"]);
}

#[test]
fn files_are_read_as_people_save_them() {
    let clean = "mode = \"trace\"\nsensor-period = \"10ms\"\noutput = \"café #1\"\n";
    let utf16 = format!("\u{feff}{clean}");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"# caf\xe9\n", clean.as_bytes()].concat();
    let sandbox = Sandbox::new();
    for file in [
        clean.as_bytes(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).as_bytes(),
        &utf16,
        &latin1_comment,
        "[run] # all\n  MODE=Trace # why\n\nSensor_Period = 10 ms\noutput = 'café #1'".as_bytes(),
        "mode: trace\nERGSCOPE_SENSOR_PERIOD=10ms\noutput = “café #1” # mine".as_bytes(),
        br#"mode = trace
            "sensorPeriod" = "10ms"
            output = "caf\u00e9 #1""#,
    ] {
        sandbox.write(FILE, file);
        let table = vars(&sandbox).stdout_text();
        let values = ["mode", "sensor-period", "output"].map(|key| row(&table, key)[0]);
        assert_eq!(
            values,
            ["trace", "10ms", "café #1"],
            "{}",
            file.escape_ascii()
        );
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        (&b"sensor-peroid = 1ms"[..], "did you mean sensor-period?"),
        (b"colour-scheme = dark", "`ergscope run --help` lists them"),
        (b"mode = profile", "another value on line 1"),
        (b"quiet", "write KEY = VALUE"),
        (b"[report]", "no table \"report\""),
        (b"output = \"out", "closing \" is missing"),
        (b"output = \"a\" b", "follows the closing quote"),
        (b"output = \"C:\\runs\"", "unknown escape"),
        (b"output = caf\xe9", "save the file as UTF-8"),
        (b"delay = [1]", "give a number"),
    ] {
        sandbox.write(FILE, [b"mode = trace\r\n", line].concat());
        assert_mentions(&vars(&sandbox).ends_with(2).1, &["ergscope.toml:2", cause]);
    }
    sandbox.write(FILE, "mode = trace\n".repeat(100_000));
    assert_mentions(&vars(&sandbox).ends_with(2).1, &["ergscope.toml", "1 MiB"]);
}

#[test]
fn only_a_nearly_right_variable_draws_a_warning() {
    let sandbox = Sandbox::new();
    let list = sandbox.ergscope(&["list", "--sysfs", "../sys"]);
    for mut command in [vars(&sandbox), list] {
        let (_, stderr) = command
            .envs([("ERGSCOPE_TRACE_LIMT", "1g"), ("ERGSCOPE_MY_SCRIPT", "1")])
            .ends_with(0);
        assert_eq!(
            stderr,
            "ergscope: ignoring ERGSCOPE_TRACE_LIMT; did you mean ERGSCOPE_TRACE_LIMIT?\n"
        );
    }
}

#[test]
fn a_value_cannot_command_the_terminal() {
    let table = vars(&Sandbox::new())
        .args(["-o", "a\x1b[2J\nb"])
        .stdout_text();
    assert_eq!(row(&table, "output")[0], r"a\x1b[2J\nb");
}

#[test]
fn a_pattern_keeps_its_backslashes_in_each_way_that_toml_spells_them() {
    let sandbox = Sandbox::new();
    for spelling in [r"'gemm\(\d'", r#""gemm\\(\\d""#, r"gemm\(\d"] {
        sandbox.write(FILE, format!("kernels = {spelling}"));
        let table = vars(&sandbox).stdout_text();
        assert_eq!(row(&table, "kernels")[0], r"gemm\(\d", "{spelling}");
    }
}
