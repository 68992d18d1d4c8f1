#!/bin/bash
# Builds ergscope and measures examples/heat.c with it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/needs.sh

need_rust
need_packages cc:build-essential
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
cargo build --release --locked --target-dir "$target"
PATH=$target/release:$PATH

mkdir -p "$target/demo"
read -ra flags <<<"$(ergscope config --cflags --libs)"
cc -O2 examples/heat.c "${flags[@]}" -lm -o "$target/demo/heat"
ergscope run --force -o "$target/demo/heat.erg" -- "$target/demo/heat"
echo "The binary is $target/release/ergscope, and docs/first-run.md goes on from here."
