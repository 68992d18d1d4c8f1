//! The layouts that give each record a line: `expand` and the flat `json`.

use std::io::{self, Write};

use ergscope_formats::cali::Properties;
use ergscope_report::visible;
use serde_json::{Map, json};

use super::Sheet;
use crate::{Database, Key, Layout, Row, Value};

pub struct Printer<W> {
    out: W,
    is_started: bool,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W) -> Self {
        let is_started = false;
        Self { out, is_started }
    }

    pub fn row(&mut self, sheet: &Sheet, database: &Database, row: &Row) -> io::Result<()> {
        let cells = cells(sheet, database, row);
        if cells.is_empty() {
            return Ok(());
        }
        let format = &sheet.format;
        if format.layout == Layout::Expand {
            let pairs = cells
                .iter()
                .map(|(name, it)| format!("{name}={}", it.rounded()));
            return writeln!(self.out, "{}", visible(&Vec::from_iter(pairs).join(",")));
        }
        let before = match std::mem::replace(&mut self.is_started, true) {
            false => opening(sheet),
            true if format.has("split") => "\n",
            true => ",\n",
        };
        let [indent, end] = if format.has("pretty") {
            ["\n\t", "\n"]
        } else {
            [""; 2]
        };
        let pairs = cells
            .iter()
            .map(|(name, value)| match format.has("quote-all") {
                true => format!("{indent}{}:{}", json!(name), json!(value.to_string())),
                false => format!("{indent}{}:{}", json!(name), value.json()),
            });
        write!(
            self.out,
            "{before}{{{}{end}}}",
            Vec::from_iter(pairs).join(",")
        )
    }

    pub fn finish(mut self, sheet: &Sheet, database: &Database) -> io::Result<()> {
        let (out, format) = (&mut self.out, &sheet.format);
        if format.layout == Layout::Expand {
            return Ok(());
        }
        if !self.is_started {
            out.write_all(opening(sheet).as_bytes())?;
        }
        if format.has("split") {
            return writeln!(out);
        }
        write!(out, "\n]")?;
        if format.has("object") {
            let globals = database.globals.iter();
            let globals = Map::from_iter(globals.map(|it| (it.0.clone(), it.1.to_string().into())));
            write!(out, ",\n\"globals\": {},", json!(globals))?;
            write!(out, "\n\"attributes\": {}\n}}", json!(attributes(database)))?;
        }
        writeln!(out)
    }
}

fn opening(sheet: &Sheet) -> &'static str {
    match (sheet.format.has("split"), sheet.format.has("object")) {
        (true, _) => "",
        (_, true) => "{\n\"records\": [\n",
        _ => "[\n",
    }
}

fn cells<'a>(sheet: &'a Sheet, database: &'a Database, row: &Row) -> Vec<(&'a str, Value)> {
    let joins = sheet.format.layout == Layout::Json && !sheet.format.has("separate-nested");
    let mut cells = Vec::<(&str, Value)>::new();
    for key in sheet.columns(database, std::slice::from_ref(row)) {
        let is_in_path = joins && sheet.selected.is_none() && database.attribute(key).is_nested();
        let key = if is_in_path { Key::PATH } else { key };
        let name = sheet.name(database, key);
        if cells.iter().all(|it| it.0 != name) {
            cells.extend(database.cell(row, key).map(|value| (name, value)));
        }
    }
    cells
}

fn attributes(database: &Database) -> Map<String, serde_json::Value> {
    let all = database.attributes();
    let shown = all.filter(|it| !it.properties.has(Properties::HIDDEN));
    let described = shown.map(|it| {
        let mut about = json!({
            "is_global": it.properties.has(Properties::GLOBAL),
            "is_nested": it.is_nested(),
            "cali.attribute.name": it.name,
            "cali.attribute.prop": it.properties.0.to_string(),
            "cali.attribute.type": it.value_type.map(|it| it.name()),
        });
        (it.about.iter()).for_each(|(key, value)| about[key] = json!(value));
        (it.name.clone(), about)
    });
    described.collect()
}
