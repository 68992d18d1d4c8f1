//! Builds the shared libraries and embeds them, with the headers, in the binary.
//!
//! `cargo install` delivers executables only, so everything else that a
//! measured program needs travels inside ours; `src/prefix.rs` unpacks it.

#[path = "build/embed.rs"]
mod embed;
#[path = "build/libraries.rs"]
mod libraries;
#[path = "build/papi.rs"]
mod papi;
#[path = "build/sources.rs"]
mod sources;

use std::path::PathBuf;

use anyhow::{Context, Result};

use libraries::{Flavour, Library};
use sources::Sources;

/// Each crate is a dependency of this one, so that cargo downloads it.
const LIBRARIES: &[Library] = &[
    Library::new("ergscope", "ergscope-runtime", Flavour::Freestanding),
    Library::new(
        "ergscope_markers",
        "ergscope-adapter-markers",
        Flavour::Freestanding,
    ),
    Library::new(
        "ergscope_timer",
        "ergscope-adapter-timer",
        Flavour::Freestanding,
    ),
    Library::new(
        "ergscope_mpi",
        "ergscope-adapter-mpi",
        Flavour::Freestanding,
    ),
    Library::new(
        "ergscope_openmp",
        "ergscope-adapter-openmp",
        Flavour::Freestanding,
    ),
    Library::new("scorep", "ergscope-adapter-scorep", Flavour::Freestanding).linked_to_recorder(),
    Library::new("adiak", "ergscope-adapter-adiak", Flavour::Hosted).linked_to_recorder(),
    Library::new("papi", "ergscope-adapter-papi", Flavour::Hosted)
        .soname("libpapi.so.7.2")
        .aliases(&[
            "libpapi.so.5",
            "libpapi.so.5.7",
            "libpapi.so.6.0",
            "libpapi.so.7.0",
            "libpapi.so.7.1",
            "libpapi.so.7.3",
        ]),
    Library::new("caliper", "ergscope-adapter-caliper", Flavour::Hosted)
        .linked_to_recorder()
        .soname("libcaliper.so.2")
        .aliases(&["libcaliper-mpi.so"]),
    Library::new("ergscope_cupti", "ergscope-adapter-cupti", Flavour::Hosted),
    Library::new(
        "ergscope_rocprofiler",
        "ergscope-adapter-rocprofiler",
        Flavour::Hosted,
    ),
    Library::new(
        "ergscope_rocm_gate",
        "ergscope-adapter-rocprofiler-gate",
        Flavour::Freestanding,
    ),
];

/// Files under `build/templates`, by their place in the prefix.
const TEMPLATES: &[&str] = &[
    "lib/pkgconfig/adiak.pc",
    "lib/cmake/adiak/adiak-config.cmake",
    "lib/cmake/adiak/adiak-config-version.cmake",
    "lib/pkgconfig/caliper.pc",
    "share/cmake/caliper/caliper-config.cmake",
    "share/cmake/caliper/caliper-config-version.cmake",
    "lib/pkgconfig/ergscope.pc",
    "lib/pkgconfig/papi.pc",
    "lib/cmake/ergscope/ergscope-config.cmake",
    "lib/cmake/ergscope/ergscope-config-version.cmake",
];

fn main() -> Result<()> {
    let package = PathBuf::from(cargo_variable("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(cargo_variable("OUT_DIR")?);
    let sources = Sources::find()?;

    let mut table = embed::Table::default();
    for built in libraries::build(LIBRARIES, &sources, &package, &out)? {
        table.add_file("lib", &built)?;
    }
    for library in LIBRARIES {
        for name in library.other_names() {
            table.add_link(&format!("lib/{name}"), &library.file())?;
        }
    }
    table.add_folder("include", &package.join("include"))?;
    for header in papi::headers(&sources, &package, &out)? {
        table.add_file("include", &header)?;
    }
    table.add_folder("ergscope-python/ergscope", &package.join("python/ergscope"))?;
    table.add_folder("ergscope-torch", &package.join("python/torch-startup"))?;
    for place in TEMPLATES {
        table.add_template(place, &package.join("build/templates"))?;
    }
    table.write(&out.join("embedded.rs"))
}

fn cargo_variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("cannot read {name}, which cargo should set"))
}

fn watch(path: &std::path::Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
