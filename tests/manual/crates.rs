//! The architecture's table of crates, held against their manifests.

use std::collections::BTreeSet;
use std::fs;

use crate::support::repository;

/// The project's crates that `folder` needs to build, named as their folders are.
fn dependencies(folder: &str) -> BTreeSet<String> {
    let manifest = fs::read_to_string(repository(&format!("crates/{folder}/Cargo.toml"))).unwrap();
    let lines = manifest.lines().skip_while(|it| *it != "[dependencies]");
    let lines = lines.skip(1).take_while(|it| !it.starts_with('['));
    let names = lines.filter_map(|it| it.strip_prefix("ergscope-")?.split(['.', ' ']).next());
    names
        .map(|it| it.replace("adapter-", "adapters/"))
        .collect()
}

#[test]
fn each_crate_is_listed_with_what_it_uses_and_after_that() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|it| !it.starts_with("| Crate |"));
    let mut above = BTreeSet::new();
    for row in rows.take_while(|it| !it.is_empty()) {
        let cells: Vec<_> = row.split('|').collect();
        let Some(name) = cells[1].split('`').nth(1) else {
            continue;
        };
        let uses = cells[3].split('`').skip(1).step_by(2);
        let uses = BTreeSet::from_iter(uses.map(str::to_owned));
        assert_eq!(uses, dependencies(name), "{name}");
        assert!(uses.is_subset(&above), "{name} uses a crate below it");
        above.insert(name.to_owned());
    }

    let folders = ["", "adapters/"].into_iter().flat_map(|parent| {
        let entries = fs::read_dir(repository(&format!("crates/{parent}"))).unwrap();
        entries.map(move |it| format!("{parent}{}", it.unwrap().file_name().display()))
    });
    assert_eq!(above, folders.filter(|it| it != "adapters").collect());
}
