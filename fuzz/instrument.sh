#!/bin/bash
# Stands before rustc, and adds libFuzzer's coverage to our own crates only.
set -eu
case ${CARGO_PKG_NAME:-}/${CARGO_CRATE_NAME:-} in
*/build_script_*) exec "$@" ;;
# Comparisons show the way through a parser, but would only slow the arithmetic down.
ergscope-analysis/* | ergscope-model/* | ergscope-report/* | ergscope-symbols/* | ergscope-view/*) options=() ;;
ergscope-*) options=(trace-compares) ;;
*) exec "$@" ;;
esac
options+=(level=3 inline-8bit-counters pc-table)
exec "$@" -Cpasses=sancov-module "${options[@]/#/-Cllvm-args=-sanitizer-coverage-}"
