#!/bin/bash
# Installs what the tests need, then runs the linters and every test.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/needs.sh

target=${CARGO_TARGET_DIR:-target}
tracy=(--manifest-path bench/recording/tracy/Cargo.toml)

set_up() {
    need_packages gfortran:gfortran cmake:cmake pkg-config:pkg-config \
        shellcheck:shellcheck cmark-gfm:cmark-gfm jq:jq make:make python3:python3 git:git ip:iproute2 pgrep:procps \
        mpirun.openmpi:openmpi-bin mpicc.openmpi:libopenmpi-dev mpiexec.mpich:mpich \
        lmp:lammps xz:xz-utils sqlite3:sqlite3 dwz:dwz llvm-dwp-19:llvm-19 clang-19:clang-19 flang-new-19:flang-19
    [ -e "/usr/include/$(cc -dumpmachine)/mpich/mpi.h" ] || need_packages mpich-headers:libmpich-dev
    /usr/bin/python3 -c 'import mpi4py' 2>/dev/null || need_packages mpi4py:python3-mpi4py
    need_packages node:nodejs npm:npm chromium:chromium
    need_shells_and_man
    npm --prefix viewer ci --ignore-scripts --loglevel error
    if [ ! -x "$target/linters/bin/mypy" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || need_packages ensurepip:python3-venv
        python3 -m venv "$target/linters"
        "$target/linters/bin/pip" install -q --disable-pip-version-check -r scripts/linters.txt
    fi
}

fetch_rigs() {
    rigs/oracles.sh "$target/oracles-rig"
    if [ -n "${CI:-}" ] || command -v micromamba >/dev/null; then
        rigs/amd/setup.sh "$target/amd-rig"
        rigs/nvcc.sh "$target/nvcc-rig" "$target/linters/bin/pip"
        rigs/hosts.sh "$target/hosts-rig"
        rigs/markers.sh "$target/markers-rig" "$target/linters/bin/pip"
    else
        echo "without micromamba, the tests on the vendors' libraries are skipped"
    fi
}

lint_texts() {
    cargo fmt --all --check
    cargo fmt "${tracy[@]}" --check
    cargo fmt --manifest-path fuzz/Cargo.toml --check
    git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
    "$target/linters/bin/ruff" check .
    "$target/linters/bin/ruff" format --check .
    # One file at a time, because several scripts have the same name.
    git ls-files -z '*.py' ':!tests' ':!*/tests/*' ':!rigs' | xargs -0 -n 1 "$target/linters/bin/mypy"
    npm --prefix viewer run --silent lint
}

lint_and_build() {
    cargo clippy --locked --workspace --all-targets -- -D warnings
    cargo clippy --locked --workspace --test fuzz -- -D warnings
    cargo clippy --locked "${tracy[@]}" --examples --target-dir "$target/tracy" -- -D warnings
    cargo test --locked --workspace --no-run
}

suites() {
    echo viewer
    # --lib would also take the libraries that have no tests and cannot be linked by themselves.
    cargo metadata --locked --no-deps --format-version 1 | jq -r '
        ([.packages[].targets[] | select(.kind == ["test"] and .test) | "--test=\(.name)"] | unique[]),
        ([.packages[] | select(any(.targets[]; .kind == ["lib"] and (.test | not))) | "--exclude=\(.name)"]
            | "--lib --bins \(join(" "))"),
        "--doc"'
}

# Prints the suite's output whole, once it has ended.
run_suite() {
    local output status=0 threads=$(($(nproc) + 1))
    # The kernel skips samples of programs that compete for a CPU.
    [ "$1" != --test=sampling ] || threads=1
    if [ "$1" = viewer ]; then
        output=$(ERGSCOPE=$(realpath "$target/debug/ergscope") timeout 1200 npm --prefix viewer test --silent 2>&1)
    else
        output=$(timeout 1200 cargo test --locked --workspace --no-fail-fast "$@" -- --test-threads "$threads" 2>&1)
    fi || status=$?
    printf '%s\n%s ended with status %s after %s s\n' "$output" "$1" "$status" "$SECONDS"
    return $((status != 0))
}

if [ -n "${CI:-}" ]; then
    export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false
fi

need_rust
need_packages cc:build-essential c++:g++
cargo fetch --locked
# Downloads and the builds' serial stretches leave cores idle, so these run side by side.
trap wait EXIT
lint_and_build &
build=$!
set_up
lint_texts
fetch_rigs &
rigs=$!
tests/install.sh
wait "$rigs"
wait "$build"
echo "built after $SECONDS s"
export -f run_suite
export target
# These measure programs against the clock and mostly wait. So they take turns, and the other suites
# get the time that they leave.
live='^viewer$|^--test=(compat|cuda|cuda_mock|energy|functions|hip|markers|mpi|nodes|openmp|python|rocprofiler|run|sampling|shared)$'
# shellcheck disable=SC2016
each=(-L 1 bash -c 'run_suite "$@"' run_suite)
suites | grep -Ev "$live" | nice -n 10 xargs -P 2 "${each[@]}" &
others=$!
suites | grep -E "$live" | xargs "${each[@]}"
wait "$others"
echo "all tests passed after $SECONDS s"
