//! Aligned columns beside indented paths.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::Sheet;
use super::sheet::compare;
use super::text::{self, Cell};
use crate::{Database, Key, Node, Row, Value};

const WIDTH: usize = 48;
/// What a name keeps, however deep it lies.
const MIN_NAME_WIDTH: usize = 16;
/// Stands before each of a path's rows, if it has several.
const ONE_OF_SEVERAL: &str = " |-";

#[derive(Default)]
struct Branch<'a> {
    rows: Vec<&'a Row>,
    children: Vec<Node>,
    /// For each column of the order, the first value in it or below it.
    sort_key: Vec<Option<Value>>,
}

pub fn print(
    sheet: &Sheet,
    database: &mut Database,
    rows: &[Row],
    out: &mut dyn Write,
) -> io::Result<()> {
    let names = sheet.format.get("path-attributes").unwrap_or("path");
    let steps = Vec::from_iter(names.split(',').map(|name| database.key(name.trim())));
    let mut placed = Vec::new();
    for row in rows {
        let path = path_of(row, &steps, database)?;
        placed.extend((path != Node::NONE).then_some((path, row)));
    }
    let (database, widest) = (&*database, text::widest(sheet, WIDTH));
    let mut columns = sheet.columns(database, rows);
    columns.retain(|&key| {
        let is_used = || placed.iter().any(|it| database.get(it.1, key).is_some());
        let is_asked_for = sheet.selected.is_some();
        key != Key::PATH && (is_asked_for || !is_step(key, &steps, database) && is_used())
    });
    let branches = branches(sheet, database, &placed);
    let (mut lines, mut due) = (Vec::new(), vec![Node::NONE]);
    while let Some(path) = due.pop() {
        let branch = &branches[&path];
        due.extend(branch.children.iter().rev());
        let Some((_, name)) = database.chain(path).next() else {
            continue;
        };
        let indent = " ".repeat(2 * (database.depth(path) - 1));
        let room = widest
            .saturating_sub(indent.len())
            .max(MIN_NAME_WIDTH.min(widest));
        let name = indent.clone() + &text::cut(&Cell::of(name).text, room);
        match branch.rows[..] {
            [only] => lines.push((name, Some(only))),
            ref several => {
                lines.push((name, None));
                lines.extend(
                    several
                        .iter()
                        .map(|&it| (indent.clone() + ONE_OF_SEVERAL, Some(it))),
                );
            }
        }
    }
    let cell = |value: &Value| match value {
        Value::Text(_) => Cell::text(&text::cut(&Cell::of(value).text, widest)),
        number => Cell::of(number),
    };
    let line = |(name, row): &(String, Option<&Row>)| {
        let values = row
            .iter()
            .flat_map(|row| columns.iter().map(|&key| database.get(row, key)));
        let cells = values.map(|value| value.map(cell).unwrap_or_default());
        Vec::from_iter([Cell::text(name)].into_iter().chain(cells))
    };
    let titles = columns.iter().map(|&key| sheet.title(database, key));
    let titles = Vec::from_iter(
        ["Path"]
            .into_iter()
            .chain(titles)
            .map(|it| cell(&it.into())),
    );
    let all = || std::iter::once(titles.clone()).chain(lines.iter().map(line));
    text::print(sheet, database, all, usize::MAX, out)
}

fn is_step(key: Key, steps: &[Key], database: &Database) -> bool {
    steps.contains(&key) || steps.contains(&Key::PATH) && database.attribute(key).is_nested()
}

fn path_of(row: &Row, steps: &[Key], database: &mut Database) -> io::Result<Node> {
    if steps == [Key::PATH] {
        return Ok(row.path);
    }
    let mut all = [
        database.steps(row.path),
        database.steps(row.labels),
        row.values.clone(),
    ]
    .concat();
    all.retain(|it| is_step(it.0, steps, database));
    database.extend(Node::NONE, all)
}

fn branches<'a>(
    sheet: &Sheet,
    database: &Database,
    placed: &[(Node, &'a Row)],
) -> FxHashMap<Node, Branch<'a>> {
    let mut branches = FxHashMap::from_iter([(Node::NONE, Branch::default())]);
    for &(path, row) in placed {
        let outward = std::iter::successors(Some(path), |&it| Some(database.parent(it)));
        let outward = Vec::from_iter(outward.take(database.depth(path)));
        let sort_key = sheet.sort_key(database, row);
        for &node in outward.iter().rev() {
            if !branches.contains_key(&node) {
                let parent = branches.entry(database.parent(node)).or_default();
                parent.children.push(node);
            }
            let known = &mut branches.entry(node).or_default().sort_key;
            known.resize(sort_key.len(), None);
            for ((known, new), &(_, falls)) in known.iter_mut().zip(&sort_key).zip(&sheet.order) {
                if compare(new, known, falls).is_lt() {
                    known.clone_from(new);
                }
            }
        }
        branches.entry(path).or_default().rows.push(row);
    }
    for path in Vec::from_iter(branches.keys().copied()) {
        let mut children = std::mem::take(&mut branches.entry(path).or_default().children);
        children.sort_by(|a, b| sheet.compare(&branches[a].sort_key, &branches[b].sort_key));
        branches.entry(path).or_default().children = children;
    }
    branches
}
