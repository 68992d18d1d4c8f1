#!/bin/bash
# The cost of a high-level region with one event, beside its floor and optionally another PAPI.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
ergscope=$(realpath "${1:?usage: run.sh ERGSCOPE [libpapi.so]}")
peer=${2:+$(realpath "$2")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

eval "$("$ergscope" env)"
cc -O2 "$here/regions.c" -o regions -lpapi
export PAPI_EVENTS=perf::TASK-CLOCK
floor=$(./regions floor)
ours=$(./regions)
printf 'floor %s ns\nergscope %s ns\n' "$floor" "$ours"
if [ -n "$peer" ]; then
    rm -r papi_hl_output
    theirs=$(LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$(dirname "$peer")" LD_PRELOAD=$peer ./regions) || true
    # A PAPI that does not know this CPU counts nothing, and would look quick.
    if ! grep -qs "$PAPI_EVENTS" papi_hl_output/*; then
        echo "$peer did not count $PAPI_EVENTS; its papi_component_avail says why" >&2
        exit 1
    fi
    printf 'PAPI %s ns\n' "$theirs"
fi
