//! Links, anchors and the files that the pages name.

use std::path::Path;

use crate::assert_none;
use crate::pages::{PAGES, Page};
use crate::support::repository;

fn broken_links(page: &Page) -> Vec<String> {
    let relative = page.links.iter().filter(|link| !link.text.contains(':'));
    let faults = relative.filter_map(|link| {
        let (file, anchor) = link.text.split_once('#').unwrap_or((&link.text, ""));
        let target = match file {
            "" => Some(page),
            _ => {
                let Ok(path) = repository(&page.path).with_file_name(file).canonicalize() else {
                    return Some(page.fault(link.line, format!("there is no file {file}")));
                };
                PAGES.iter().find(|it| is_page(it, &path))
            }
        };
        let is_found = target.is_some_and(|it| it.anchors.iter().any(|it| it == anchor));
        (!anchor.is_empty() && !is_found)
            .then(|| page.fault(link.line, format!("no heading for {}", link.text)))
    });
    faults.collect()
}

fn is_page(page: &Page, path: &Path) -> bool {
    repository(&page.path).canonicalize().unwrap() == path
}

/// Words of code that look like a path into the repository, and are none.
fn missing_files(page: &Page) -> Vec<String> {
    let folders = "bench crates docs examples packaging rigs scripts src tests viewer";
    let mut faults = Vec::new();
    for code in page.code() {
        for word in code.text.split_whitespace() {
            let path = word.trim_end_matches([',', ';', ')', '"', '\'']);
            let is_ours = |(top, _)| folders.split(' ').any(|it| it == top);
            let is_pattern = path.contains(['*', '…', '{', '$']);
            if path.split_once('/').is_some_and(is_ours)
                && !is_pattern
                && !repository(path).exists()
            {
                faults.push(page.fault(code.line, format!("there is no file {path}")));
            }
        }
    }
    faults
}

#[test]
fn every_link_anchor_and_named_file_exists() {
    let faults = |page| [broken_links(page), missing_files(page)].concat();
    assert_none(&PAGES.iter().flat_map(faults).collect::<Vec<_>>());
}

#[test]
fn the_readme_leads_to_every_page() {
    let (readme, others) = PAGES.split_first().unwrap();
    let is_linked = |page: &&Page| readme.links.iter().any(|link| link.text == page.path);
    let lost = others.iter().filter(|page| !is_linked(page));
    let faults = lost.map(|page| format!("the README's table lacks {}", page.path));
    assert_none(&faults.collect::<Vec<_>>());
}

#[test]
fn broken_links_are_found() {
    let page = Page::parse(
        "docs/new.md",
        "# The `gpu` view\n# The `gpu` view\n\
         [a](#the-gpu-view-1) [b](../README.md#limits) `src/main.rs`\n\
         [c](#the-cpu-view)\n![d](lost.png)\n[e](../README.md#lost)\n`src/lost.rs`",
    );
    assert_eq!(
        [broken_links(&page), missing_files(&page)].concat(),
        [
            "docs/new.md:4: no heading for #the-cpu-view",
            "docs/new.md:5: there is no file lost.png",
            "docs/new.md:6: no heading for ../README.md#lost",
            "docs/new.md:7: there is no file src/lost.rs",
        ]
    );
}
