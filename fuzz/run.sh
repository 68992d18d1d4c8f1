#!/bin/bash
# Builds the fuzzer, seeds it, and runs each target in turn: run.sh [SECONDS [TARGET...]]
# It fails if it finds anything. The corpus in target/fuzz grows from run to run.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-60}
work=$(realpath -m "${CARGO_TARGET_DIR:-target}/fuzz")
fuzzer=$work/debug/ergscope-fuzz
parent=/dev/shm
[ -w "$parent" ] || parent=${TMPDIR:-/tmp}
scratch=$(mktemp -d -p "$parent")
trap 'rm -rf "$scratch"' EXIT

# The libraries are of the versions that the product uses.
cp Cargo.lock fuzz/
RUSTC_WRAPPER=$PWD/fuzz/instrument.sh cargo build --manifest-path fuzz/Cargo.toml --target-dir "$work"

python3 tests/formats/rocprofv3.py "$scratch/rocprofv3/host" 7 1 main
fuzz/compile.sh "$scratch/code"
sources=(fuzz/seeds tests/fixtures "$scratch/rocprofv3" "$scratch/code")
[ ! -d ../shared/corpus ] || sources+=(../shared/corpus)
FUZZ_TARGET=seed FUZZ_CORPUS=$work/corpus "$fuzzer" "${sources[@]}"

targets=("${@:2}")
[ $# -gt 1 ] || mapfile -t targets < <(ls "$work/corpus")
rm -rf "$work/finds"
mkdir -p "$work/finds" "$work/logs"
for target in "${targets[@]}"; do
    log=$work/logs/$target.log
    # A panic is noted and the fuzzer goes on; a hang or too much memory ends the target.
    FUZZ_TARGET=$target FUZZ_SCRATCH=$scratch FUZZ_FINDS=$work/finds TMPDIR=$scratch TZ=UTC \
        "$fuzzer" "$work/corpus/$target" -max_total_time="$seconds" -max_len=40000 -timeout=20 \
        -rss_limit_mb=2048 -entropic_scale_per_exec_time=1 -report_slow_units=5 \
        -mutate_depth=3 -artifact_prefix="$work/finds/$target-" >"$log" 2>&1 ||
        cp "$log" "$work/finds/"
    echo "$target: $(grep '^#[0-9]' "$log" | tail -n 1)"
done
if [ -n "$(ls "$work/finds")" ]; then
    ls -d "$work"/finds/*
    exit 1
fi
