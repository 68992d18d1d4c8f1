//! The list of examples that cannot run in a test, `not-run.txt`.

use crate::assert_none;
use crate::examples::examples;
use crate::pages::{PAGES, Page};

/// A page's name, or `*` for any, and how the example starts.
fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("not-run.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split_once(' ').expect("a page, then a command"))
        .map(|(page, start)| (page, start.trim()))
}

fn covers((name, start): (&str, &str), page: &Page, code: &str) -> bool {
    (name == "*" || name == page.name()) && code.starts_with(start)
}

pub fn is_listed(page: &Page, code: &str) -> bool {
    entries().any(|entry| covers(entry, page, code))
}

#[test]
fn the_list_of_what_is_not_run_has_no_stale_entry() {
    let all: Vec<_> = PAGES.iter().map(|page| (page, examples(page))).collect();
    let is_used = |entry| {
        let mut pages = all.iter();
        pages.any(|(page, all)| all.iter().any(|it| covers(entry, page, &it.code.text)))
    };
    let stale = entries().filter(|entry| !is_used(*entry));
    let faults = stale.map(|(page, start)| format!("not-run.txt: {page} has no `{start}`"));
    assert_none(&faults.collect::<Vec<_>>());
}
