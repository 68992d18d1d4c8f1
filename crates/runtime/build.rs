//! Tells the root package's build script where this crate is, so that it can
//! link it and the adapters into shared libraries.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("the crate's path is UTF-8");
    println!("cargo::metadata=folder={folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
