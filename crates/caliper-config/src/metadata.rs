//! The globals that `metadata(…)` adds, given in place or read from a JSON file.

use crate::json::Json;
use crate::scanner::Scanner;
use crate::{read, services};

type Globals = Vec<(String, String)>;

/// Each key repeats those of the objects around it.
const MAX_KEY_BYTES: usize = 1024;

pub fn globals(arguments: &str) -> Result<Globals, String> {
    let (mut scanner, mut given) = (Scanner::new(arguments), Globals::new());
    while scanner.peek().is_some() {
        let key = scanner.word("=,");
        let value = scanner.take('=').then(|| scanner.word(","));
        match value.filter(|_| scanner.take(',') || scanner.peek().is_none()) {
            Some(value) => given.push((key, value)),
            None => return Err(format!("metadata({arguments}): expected KEY=VALUE")),
        }
    }
    let value = |key: &str| given.iter().find(|it| it.0 == key).map(|it| it.1.as_str());
    let Some(path) = value("file") else {
        return Ok(given);
    };
    from_file(path, value("keys")).map_err(|cause| format!("metadata in {path}: {cause}"))
}

fn from_file(path: &str, keys: Option<&str>) -> Result<Globals, String> {
    let file = Json::parse(&read(path).map_err(|why| why.to_string())?)?;
    let Json::Object(entries) = &file else {
        return Err("the file holds no JSON object".into());
    };
    let mut globals = Globals::new();
    for (key, value) in entries.iter().filter(|_| keys.is_none()) {
        flatten(key.clone(), value, &mut globals)?;
    }
    for key in services::list(keys.unwrap_or_default()) {
        let value = key.split('.').try_fold(&file, Json::get);
        let value = value.ok_or_else(|| format!("no key {key}"))?;
        flatten(key.into(), value, &mut globals)?;
    }
    Ok(globals)
}

fn flatten(key: String, value: &Json, globals: &mut Globals) -> Result<(), String> {
    if key.len() > MAX_KEY_BYTES {
        return Err(format!(
            "a key is longer than {MAX_KEY_BYTES} bytes; shorten it"
        ));
    }
    let Json::Object(entries) = value else {
        globals.push((key, value.text()));
        return Ok(());
    };
    (entries.iter())
        .try_for_each(|(inner, value)| flatten(format!("{key}.{inner}"), value, globals))
}
