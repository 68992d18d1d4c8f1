#!/bin/bash
# Cross-builds for aarch64, unoptimised and with the oldest Rust that Cargo.toml promises, and
# uses the result under qemu. Needs Linux 6.7, where a namespace can have emulators of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/install/common.sh
need_packages qemu-aarch64-static:qemu-user-static

triple=aarch64-unknown-linux-gnu
use_oldest_tools aarch64
build_unoptimised
cargo build --quiet --release --locked --target $triple --target-dir "$target/aarch64"

# ergscope starts itself again, so the kernel has to know the emulator.
QEMU_LD_PREFIX=$("$OLD_CC" -print-sysroot)
export QEMU_LD_PREFIX LD_LIBRARY_PATH
LD_LIBRARY_PATH=$(dirname "$("$OLD_CC" -print-file-name=libgcc_s.so.1)")
# shellcheck disable=SC2016 # the inner shell expands these
unshare --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    grep "^:" /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    packaging/check-symbols.sh "$0" "$1"
    tests/install/old-glibc.sh "$1" --emulated' "$GLIBC" "$target/aarch64/$triple/release/ergscope"
