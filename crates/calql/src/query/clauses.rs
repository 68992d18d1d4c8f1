//! The grammar of CalQL.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::words::Words;
use super::{Condition, Format, Layout, Query, SyntaxError};
use crate::derive::{Derivation, FORMULAS};
use crate::tally::{OPERATORS, Operation};

type Parsed<T = ()> = Result<T, SyntaxError>;
type Item = fn(&mut Words<'_>, &mut Query) -> Parsed;

/// Each with whether `by` follows, and what it lists.
const CLAUSES: &[(&str, bool, Item)] = &[
    ("let", false, derivation),
    ("select", false, column),
    ("aggregate", false, |words, query| {
        operation(words, query).map(drop)
    }),
    ("where", false, conditions),
    ("group", true, group),
    ("order", true, order),
    ("format", false, format),
];

const WIDTH: &str = "column-width";
/// In all clauses together. Each is compared with those before it.
const MAX_ITEMS: usize = 4096;

/// Each with its arguments, in the order in which they may go unnamed.
const LAYOUTS: &[(&str, Layout, &[&str])] = &[
    ("cali", Layout::Cali, &[]),
    ("expand", Layout::Expand, &[]),
    ("hatchet", Layout::Hatchet, &[]),
    (
        "json",
        Layout::Json,
        &[
            "object",
            "pretty",
            "quote-all",
            "separate-nested",
            "records",
            "split",
        ],
    ),
    ("json-split", Layout::JsonSplit, &[]),
    ("table", Layout::Table, &[WIDTH, "print-globals"]),
    (
        "tree",
        Layout::Tree,
        &["path-attributes", WIDTH, "print-globals"],
    ),
];

const COMPARISONS: &[(&str, &[Ordering])] = &[
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("!=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

pub fn read(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    let mut items = 0;
    while !words.is_done() {
        let &(_, has_by, item) = words.one_of("a clause", CLAUSES, |it| it.0)?;
        if has_by && !words.keyword("by") {
            return Err(words.expected("BY"));
        }
        loop {
            items += 1;
            if items > MAX_ITEMS {
                return Err(words.expected(&format!("the query to end after {MAX_ITEMS} items")));
            }
            item(words, query)?;
            if !words.sign(",") {
                break;
            }
        }
        words.sign(";");
    }
    Ok(())
}

/// The attributes of a call, and the number after them.
fn arguments(
    words: &mut Words<'_>,
    name: &str,
    [least, most]: [usize; 2],
    takes_number: bool,
) -> Parsed<(Vec<String>, f64)> {
    let start = *words;
    let mut list = words.list(|words| words.word("an argument"))?;
    let mut number = 1.0;
    if takes_number && list.len() == most + 1 {
        let parsed = list.pop().and_then(|it| it.parse().ok());
        let finite = parsed.filter(|it: &f64| it.is_finite());
        number = finite.ok_or_else(|| start.expected(&format!("a number to end {name}")))?;
    }
    if !(least..=most).contains(&list.len()) {
        let count = match least == most {
            true => least.to_string(),
            false => format!("{least} to {most}"),
        };
        let then = if takes_number { " and a number" } else { "" };
        return Err(start.expected(&format!("{count} attribute(s){then} for {name}")));
    }
    Ok((list, number))
}

fn derivation(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    let result = words.word("a new attribute")?;
    if !words.sign("=") {
        return Err(words.expected("'='"));
    }
    let &(name, formula, counts, takes_number) = words.one_of("a function", FORMULAS, |it| it.0)?;
    let (inputs, factor) = arguments(words, name, counts, takes_number)?;
    let condition = words.keyword("if").then(|| condition(words)).transpose()?;
    query.derivations.push(Derivation {
        result,
        formula,
        inputs,
        factor,
        condition,
    });
    Ok(())
}

/// Gives the name of its result.
fn operation(words: &mut Words<'_>, query: &mut Query) -> Parsed<String> {
    let operator = words.one_of("an operation", OPERATORS, |it| it.name)?;
    let counts = [operator.kind.inputs(); 2];
    let (inputs, factor) = arguments(words, operator.name, counts, operator.kind.is_scaled())?;
    let operation = Operation {
        operator,
        inputs,
        factor,
    };
    let result = operation.result();
    if query.results().all(|it| it != result) {
        query.operations.push(operation);
    }
    Ok(result)
}

fn attribute_or_operation(words: &mut Words<'_>, query: &mut Query) -> Parsed<String> {
    match words.is_at_call() {
        true => operation(words, query),
        false => words.word("an attribute"),
    }
}

fn column(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    if words.sign("*") {
        query.has_star = true;
        return Ok(());
    }
    let name = attribute_or_operation(words, query)?;
    if words.keyword("as") {
        query.aliases.push((name.clone(), words.word("an alias")?));
    }
    if words.keyword("unit") {
        query.units.push((name.clone(), words.word("a unit")?));
    }
    if !query.columns.contains(&name) {
        query.columns.push(name);
    }
    Ok(())
}

fn conditions(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    query.conditions.push(condition(words)?);
    while words.keyword("and") {
        query.conditions.push(condition(words)?);
    }
    Ok(())
}

fn condition(words: &mut Words<'_>) -> Parsed<Condition<String>> {
    let is_negated = words.keyword("not");
    let key = words.word("an attribute")?;
    let found = COMPARISONS.iter().find(|it| words.sign(it.0));
    let test = found.map(|it| Ok((it.1, words.word("a value")?)));
    Ok(Condition {
        key,
        test: test.transpose()?,
        is_negated: is_negated != found.is_some_and(|it| it.0 == "!="),
    })
}

fn group(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    let name = words.word("an attribute")?;
    query.group.get_or_insert_default().push(name);
    Ok(())
}

fn order(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    let name = attribute_or_operation(words, query)?;
    let falls = !words.keyword("asc") && words.keyword("desc");
    query.order.push((name, falls));
    Ok(())
}

fn format(words: &mut Words<'_>, query: &mut Query) -> Parsed {
    let &(_, layout, names) = words.one_of("a format", LAYOUTS, |it| it.0)?;
    let mut unnamed = names.iter();
    let arguments = words.list(|words| {
        let (start, in_place) = (*words, unnamed.next());
        let word = words.word("an argument")?;
        let named = names.iter().find(|&&name| name == word);
        let (name, value) = match (named, words.sign("=")) {
            (Some(name), true) => (Some(name), words.word("a value")?),
            (Some(name), false) => (Some(name), "true".into()),
            (None, false) if layout != Layout::Json => (in_place, word),
            (None, _) => (None, word),
        };
        match name {
            Some(&WIDTH) if value.parse::<i32>().is_err() => Err(start.expected("a width")),
            Some(&name) => Ok((name, value)),
            None => Err(start.expected(&format!("')' or one of [{}]", names.join(", ")))),
        }
    })?;
    query.format = Some(Format { layout, arguments });
    Ok(())
}
