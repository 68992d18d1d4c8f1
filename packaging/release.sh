#!/bin/bash
# Builds the tarball, the wheel and the crates into target/dist, and tests each outside the
# checkout. It publishes nothing. With --binaries it stops after the first two.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/needs.sh
source packaging/toolchain.sh

if [ $# != 0 ] && [ "$*" != --binaries ]; then
    echo "usage: release.sh [--binaries]" >&2
    exit 2
fi
need_rust
need_packages cc:build-essential python3:python3 git:git
python3 -c 'import ensurepip' 2>/dev/null || need_packages ensurepip:python3-venv
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
arch=$(uname -m)
# Only what has passed every check gets the final name.
dist=$target/dist-unchecked
rm -rf "$dist" "$target/dist"

(
    use_old_glibc "$target/release-tools/$arch" "$arch"
    # A folder of its own, because another linker rebuilds everything.
    cargo build --release --locked --target-dir "$target/portable"
    packaging/bundle.sh "$GLIBC" "$target/portable/release/ergscope" "$dist"
    tests/install/bundles.sh "$dist"
    tests/install/old-glibc.sh "$target/portable/release/ergscope"
)
if [ $# = 0 ]; then
    tests/install/sources.sh "$dist"
    [ "$arch" = aarch64 ] || tests/install/aarch64.sh
fi
(cd "$dist" && sha256sum -- * >SHA256SUMS)
mv "$dist" "$target/dist"
echo "the packages are in $target/dist"
