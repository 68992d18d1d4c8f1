#!/bin/bash
# Puts CPython's versions in DIR/VERSION, with PyTorch and pandas in 3.12, and installs LLVM's
# OpenMP runtime and Kokkos. Needs x86-64 Debian and micromamba.
set -euo pipefail
# shellcheck source=scripts/needs.sh
source "$(dirname "$0")/../scripts/needs.sh"
mkdir -p "${1:?usage: hosts.sh DIR}"
cd "$1"

need=(clang-19:clang-19)
for package in libomp-19-dev libtrilinos-kokkos-dev; do
    dpkg -s "$package" >/dev/null 2>&1 || need+=("$package:$package")
done
need_packages "${need[@]}"
[ ! -e complete ] || exit 0

install() {
    local name=$1
    shift
    [ ! -e "$name/complete" ] || return 0
    rm -rf "$name"
    micromamba create -q -y --no-pyc -p "$PWD/$name" -c conda-forge "$@"
    touch "$name/complete"
}
for version in 3.8 3.9 3.10 3.11 3.13 3.14; do
    install "$version" "python=$version"
done
install 3.14t python-freethreading=3.14
# Without MKL the download is a third of the size.
install 3.12 python=3.12 pytorch-cpu=2.13 nomkl pandas flit-core
touch complete
