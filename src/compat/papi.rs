//! PAPI's commands, which say what `libpapi.so` can count here.

use std::ffi::OsString;
use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Parser;
use ergscope_adapter_common::Missing;
use ergscope_adapter_papi::components::{self, Component};
use ergscope_adapter_papi::machine::Machine;
use ergscope_adapter_papi::{Counting, Event, Failure, Value, find, presets, version_text};
use ergscope_report::visible;

use crate::commands::print;

const RULE: &str =
    "--------------------------------------------------------------------------------";

fn parse<T: Parser>(name: &str, arguments: Vec<OsString>) -> T {
    T::parse_from([name.into()].into_iter().chain(arguments))
}

fn finish(text: &str) -> Result<ExitCode> {
    let lines: Vec<_> = text.lines().map(visible).collect();
    print(lines.join("\n") + "\n").map(|()| ExitCode::SUCCESS)
}

fn explain(failure: Failure) -> anyhow::Error {
    anyhow!(failure.why.unwrap_or_default())
}

fn heading(title: &str) -> String {
    let machine = Machine::get();
    format!(
        "{title}\n{RULE}\nPAPI version             : {} (ergscope {})\n\
         Model string             : {}\nTotal cores              : {}\n{RULE}\n",
        version_text(),
        env!("CARGO_PKG_VERSION"),
        machine.model_name(),
        machine.cpus
    )
}

/// Prints the release of PAPI that ergscope stands in for
#[derive(Parser)]
struct NoOptions {}

pub fn version(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    parse::<NoOptions>(name, arguments);
    finish(&format!("PAPI Version: {}", version_text()))
}

/// Lists the components, and says why one is disabled
#[derive(Parser)]
struct ComponentOptions {
    /// Also give each one's numbers of events in the first list
    #[arg(short)]
    details: bool,
}

pub fn component_avail(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let options: ComponentOptions = parse(name, arguments);
    let mut all = heading("Available components and hardware information.");
    let mut active = String::from("\nActive components:\n");
    all += "\nCompiled-in components:\n";
    for (index, component) in Component::all().enumerate() {
        let title = format!(
            "Name:   {:23} {}\n",
            component.name(),
            component.description()
        );
        all += &title;
        let events = match component.events() {
            Ok(events) => events,
            Err(Missing { reason, cure }) => {
                writeln!(all, "   \\-> Disabled: {reason}; {cure}")?;
                continue;
            }
        };
        let is_cpu = index == 0;
        if let Some(Missing { reason, cure }) = is_cpu.then(components::without_hardware).flatten()
        {
            writeln!(
                all,
                "   \\-> Partially disabled: no hardware events, as {reason}; {cure}"
            )?;
        }
        let presets = presets::all().filter(|preset| is_cpu && find(preset.name).is_ok());
        let numbers = format!(
            "{:32}Native: {}, Preset: {}\n",
            "",
            events.len(),
            presets.count()
        );
        all += if options.details { &numbers } else { "" };
        writeln!(active, "{title}{numbers}")?;
    }
    finish(&format!("{all}{active}{RULE}"))
}

/// Lists PAPI's presets, and whether each can be counted here
#[derive(Parser)]
struct PresetOptions {
    /// Only those that can
    #[arg(short, short_alias = 'c', long, alias = "check")]
    avail: bool,
    /// Also give the event that each stands for, or why there is none
    #[arg(short, long)]
    detail: bool,
    /// Describe one preset or native event
    #[arg(short, value_name = "EVENT")]
    event: Option<String>,
}

pub fn avail(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let options: PresetOptions = parse(name, arguments);
    let mut text =
        heading("Available PAPI preset and user defined events plus hardware information.");
    if let Some(name) = options.event {
        return finish(&(text + &describe(find(&name).map_err(explain)?)));
    }
    let column = if options.avail { "" } else { "Avail " };
    writeln!(
        text,
        "    Name        Code    {column}Deriv Description (Note)"
    )?;
    let mut available = 0;
    for preset in presets::all() {
        let found = find(preset.name);
        available += usize::from(found.is_ok());
        let column = match (options.avail, found.is_ok()) {
            (true, false) => continue,
            (true, true) => "",
            (false, true) => "Yes   ",
            (false, false) => "No    ",
        };
        write!(
            text,
            "{:13}{:#x}  {column}No   {}",
            preset.name, preset.code, preset.description
        )?;
        if options.detail {
            let note =
                found.map_or_else(|why| explain(why).to_string(), |it| it.description.clone());
            write!(text, " ({note})")?;
        }
        text += "\n";
    }
    let total = presets::all().count();
    writeln!(
        text,
        "{RULE}\nOf {total} possible events, {available} are available, of which 0 are derived."
    )?;
    if let Some(Missing { reason, .. }) = components::without_hardware() {
        writeln!(text, "There are no hardware events, as {reason}.")?;
    }
    finish(&text)
}

fn describe(event: &Event) -> String {
    let mut lines = vec![
        event.name.clone(),
        format!("           {}", event.description),
    ];
    lines.extend((!event.unit.is_empty()).then(|| format!("           Units: {}", event.unit)));
    lines.extend(
        event
            .is_double()
            .then(|| "           The value is a double's bits".to_owned()),
    );
    let framed = lines.iter().map(|line| format!("| {line:76} |\n"));
    framed.collect::<String>() + RULE + "\n"
}

/// Lists every event that can be counted here, with its qualifiers
#[derive(Parser)]
struct NativeOptions {
    /// Describe one event
    #[arg(short, value_name = "EVENT")]
    event: Option<String>,
    /// Only names that hold this text
    #[arg(short, value_name = "TEXT", default_value = "")]
    include: String,
    /// No names that hold this text
    #[arg(short = 'x', value_name = "TEXT")]
    exclude: Option<String>,
    /// Accepted: only events that work are listed, and always by their whole names
    #[arg(short, long, aliases = ["noqual", "nomasks"])]
    check: bool,
}

pub fn native_avail(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let options: NativeOptions = parse(name, arguments);
    let mut text = heading("Available native events and hardware information.");
    if let Some(name) = options.event {
        return finish(&(text + &describe(find(&name).map_err(explain)?)));
    }
    let is_wanted = |event: &&&Event| {
        let holds = |part: &String| event.name.contains(part);
        holds(&options.include) && !options.exclude.iter().any(holds)
    };
    let (mut total, bar) = (0, RULE.replace('-', "="));
    for component in Component::all() {
        let Ok(events) = component.events() else {
            continue;
        };
        writeln!(
            text,
            "{bar}\n Native Events in Component: {}\n{bar}",
            component.name()
        )?;
        for event in events.iter().filter(is_wanted) {
            text += &describe(event);
            total += 1;
        }
    }
    finish(&format!("{text}\nTotal events reported: {total}"))
}

/// Counts events for a moment, to try them
#[derive(Parser)]
struct TrialOptions {
    #[arg(required = true)]
    events: Vec<String>,
}

pub fn command_line(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let options: TrialOptions = parse(name, arguments);
    let events = options
        .events
        .iter()
        .map(|name| find(name).map_err(explain));
    let events = events.collect::<Result<Vec<_>>>()?;
    let counting = Counting::start(&events, false).map_err(explain)?;
    // Long enough for the slowest sensors to move.
    std::thread::sleep(Duration::from_millis(100));
    let mut text = String::new();
    for (event, value) in events.iter().zip(counting.values()) {
        let value = match value {
            Value::Whole(value) => value.to_string(),
            Value::Real(value) => value.to_string(),
            Value::Lost => "not measured".to_owned(),
        };
        writeln!(
            text,
            "{}",
            format!("{} : {value} {}", event.name, event.unit).trim_end()
        )?;
    }
    finish(&text)
}
