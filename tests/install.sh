#!/bin/bash
# Takes one unoptimised build through every package: crates, demo, `cargo install`, tarball and
# wheel. The checks that need further builds are in packaging/release.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/install/common.sh

# Kept between runs, so that dependencies compile only once.
cache=$target/install-test
crates="$cache/unpacked crates"

# Sets $root to the main crate, which finds the others beside it as it would in a registry.
unpack_crates() {
    rm -rf "$crates" "$cache/package"
    mkdir -p "$crates"
    cargo package --quiet --workspace --no-verify --allow-dirty --target-dir "$cache"
    local crate folder
    for crate in "$cache"/package/*.crate; do
        [ "$(stat -c %s "$crate")" -le 10000000 ] || fail "$crate is over crates.io's 10 MB"
        # The archives' times are fixed, which would hide changes from cargo.
        tar -C "$crates" --extract --touch --file "$crate"
    done
    root=$(echo "$crates"/ergscope-[0-9]*)
    printf '\n[workspace]\n\n[patch.crates-io]\n' >>"$root/Cargo.toml"
    for folder in "$crates"/ergscope-[a-z]*; do
        grep -q '^description = ' "$folder/Cargo.toml" || fail "$folder has no description"
        grep -q '^license = ' "$folder/Cargo.toml" || fail "$folder has no licence"
        folder=${folder##*/}
        echo "${folder%-*} = { path = \"../$folder\" }" >>"$root/Cargo.toml"
    done
    cargo update --quiet --workspace --offline --manifest-path "$root/Cargo.toml"
}

unpack_crates
if [ -n "${CI:-}" ] || command -v micromamba >/dev/null; then
    use_oldest_tools "$(uname -m)"
else
    echo "without micromamba, the oldest Rust and glibc $GLIBC are skipped"
    GLIBC=$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)
fi
build_unoptimised
# The demo's build is the one that `cargo install` then finds done.
cp -R scripts examples "$root"
run_demo "$root" "$cache/target"
install_and_measure "$cache/target" "$crates" --locked --path "$root"
pass "the packaged crates install"

binary=$cache/target/release/ergscope
if packaging/bundle.sh 2.3 "$binary" "$scratch/dist" 2>"$scratch/refusal"; then
    fail "the binary was packed for a glibc that it cannot run on"
fi
for file in ergscope libergscope_cupti.so; do
    grep -q "^$file needs .*GLIBC_2" "$scratch/refusal" || fail "no fault in $file: $(cat "$scratch/refusal")"
done
packaging/bundle.sh "$GLIBC" "$binary" "$scratch/dist"
tests/install/bundles.sh "$scratch/dist"
[ -z "${OLD_CC:-}" ] || tests/install/old-glibc.sh "$binary"
