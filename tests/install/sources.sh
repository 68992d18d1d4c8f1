#!/bin/bash
# Builds from the sources in each way that users and publishers do, unoptimised, and puts the
# verified crates into DIST. It tests the last commit.
set -euo pipefail
dist=$(realpath "${1:?usage: sources.sh DIST}")
cd "$(dirname "$0")/../.."
source tests/install/common.sh

build=$target/sources-test
copy="$scratch/source copy"

# Shares the user's downloads, but leaves no checkout or unpublished crate among them.
use_own_cargo_home() {
    local original=${CARGO_HOME:-$HOME/.cargo} shared
    export CARGO_HOME=$scratch/cargo
    mkdir -p "$CARGO_HOME/registry"/{cache,index,src}
    for shared in "$original"/config{,.toml} "$original"/registry/*/index.*; do
        [ ! -e "$shared" ] || ln -s "$shared" "$CARGO_HOME/${shared#"$original"/}"
    done
}

use_own_cargo_home
build_unoptimised
# Cargo would take the crates of an earlier run for these, which have the same version.
rm -rf "$build"

git clone --quiet "$tree" "$copy"
CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 \
    cargo package --quiet --workspace --locked --manifest-path "$copy/Cargo.toml" --target-dir "$build"
cp "$build"/package/*.crate "$dist"
pass "cargo package verifies every crate"

run_demo "$copy" "$build"
install_and_measure "$build" "$copy" --locked --path "$copy"
pass "cargo install --path works"

git clone --quiet "$tree" "$copy"
install_and_measure "$build" "$copy" --git "file://$copy" ergscope
pass "cargo install --git works, with the newest dependencies"
