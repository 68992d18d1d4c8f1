#!/bin/bash
# Runs every benchmark beside its floor or peer, or one of them with its own arguments.
#
#   bench/run.sh [NAME [ARGUMENT...]]
#
# Installs the peers and makes a release build, unless ERGSCOPE names a binary. Needs two idle cores.
# Exits with 1 if a benchmark misses a target or fails.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
# shellcheck source=scripts/needs.sh
source "$root/scripts/needs.sh"
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export PYTHONPATH=$root/bench${PYTHONPATH:+:$PYTHONPATH}

ON_ANY_MACHINE=(recording sensors energy cuda-adapter rocprofiler sampling symbols hosts mpi ranks
    tables otf2 cali chrome growth export compat papi view)
ON_NVIDIA=(gpu gpu-mix gpu-separate)

script() {
    python3 "$root/bench/$1" "$ERGSCOPE" "${@:2}"
}

cargo_bench() {
    cargo bench --quiet --locked --manifest-path "$root/Cargo.toml" --bench "$1" -- "${@:2}"
}

# Records in FOLDER, unless that holds a recording already, and evaluates it.
live() {
    local script=$root/bench/gpu/$1.py folder=${2:-$(mktemp -du "$target/bench-$1-XXXXXX")}
    [ -d "$folder" ] || python3 "$script" record "$ERGSCOPE" "$folder"
    python3 "$script" evaluate "$ERGSCOPE" "$folder"
}

benchmark() {
    local name=$1
    shift
    case $name in
    recording)
        need_packages uftrace:uftrace c++:g++ pgrep:procps
        script recording/run.py "$@"
        ;;
    energy | ranks) cargo_bench "$name" "$@" ;;
    cuda-adapter) script gpu/own_cost.py "$@" ;;
    sampling)
        need_packages xz:xz-utils sqlite3:sqlite3 lmp:lammps perf:linux-perf
        /usr/bin/python3 -c 'import numpy' 2>/dev/null || need_packages numpy:python3-numpy
        script sampling/run.py "$@"
        ;;
    symbols)
        need_packages perf:linux-perf c++:g++
        script symbols/run.py "$@"
        ;;
    hosts)
        "$root/rigs/hosts.sh" "$target/hosts-rig"
        script hosts/run.py "$target/hosts-rig" "$@"
        ;;
    mpi)
        need_packages mpicc.openmpi:libopenmpi-dev eztrace:eztrace
        script mpi/run.py "$@"
        ;;
    otf2)
        need_packages otf2-print:otf2-tools
        [ -e /usr/include/otf2/otf2.h ] || need_packages otf2-headers:libopen-trace-format2-dev
        script otf2/run.py "$@"
        ;;
    cali)
        "$root/rigs/oracles.sh" "$target/oracles-rig"
        PATH=$target/oracles-rig/bin:$PATH script cali/run.py "$@"
        ;;
    papi) "$root/bench/papi/run.sh" "$ERGSCOPE" "$@" ;;
    view)
        need_packages node:nodejs npm:npm chromium:chromium
        [ -d "$root/viewer/node_modules" ] || npm --prefix "$root/viewer" ci --ignore-scripts --loglevel error
        node "$root/bench/view/run.js" "$ERGSCOPE" "$@"
        ;;
    gpu-mix | gpu-separate) live "${name#gpu-}" "$@" ;;
    *) script "$name/run.py" "$@" ;;
    esac
}

all() {
    local name names=("${ON_ANY_MACHINE[@]}") verdicts=() status=0
    if command -v nvcc >/dev/null && nvidia-smi -L >/dev/null 2>&1; then
        names+=("${ON_NVIDIA[@]}")
    else
        verdicts+=("${ON_NVIDIA[*]}: skipped, for want of an NVIDIA GPU and nvcc")
    fi
    for name in "${names[@]}"; do
        printf '\n## %s\n\n' "$name"
        # A process of its own, in which a failing step ends the benchmark.
        if "$root/bench/run.sh" "$name"; then
            verdicts+=("$name: passed")
        else
            verdicts+=("$name: MISSED a target, or failed")
            status=1
        fi
    done
    printf '\n## Summary\n\n'
    printf '%s\n' "${verdicts[@]}"
    return "$status"
}

if [ $# -gt 0 ] && [[ " ${ON_ANY_MACHINE[*]} ${ON_NVIDIA[*]} " != *" $1 "* ]]; then
    echo "usage: bench/run.sh [NAME [ARGUMENT...]], where NAME is one of: ${ON_ANY_MACHINE[*]} ${ON_NVIDIA[*]}" >&2
    exit 2
fi
need_packages cc:build-essential python3:python3
if [ -z "${ERGSCOPE:-}" ]; then
    need_rust
    cargo build --quiet --locked --release --manifest-path "$root/Cargo.toml"
    ERGSCOPE=$target/release/ergscope
fi
ERGSCOPE=$(realpath "$ERGSCOPE")
export ERGSCOPE
if [ $# -gt 0 ]; then benchmark "$@"; else all; fi
