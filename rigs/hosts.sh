#!/bin/bash
# Puts CPython's versions in DIR/VERSION, with PyTorch and pandas in 3.12; two releases of LLVM's
# OpenMP runtime in DIR/omp-{old,new}; and Kokkos in DIR/debian.
# Needs x86-64 Debian and micromamba.
set -euo pipefail
# shellcheck source=scripts/needs.sh
source "$(dirname "$0")/../scripts/needs.sh"
mkdir -p "${1:?usage: hosts.sh DIR}"
cd "$1"

need_packages clang-19:clang-19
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

# Debian lets only one release of libomp be installed, so these are unpacked.
rm -rf debian omp-old omp-new
mkdir debian omp-old omp-new
(cd debian && apt-get -qq download libomp5-14 libtrilinos-kokkos-13.2 libtrilinos-kokkos-dev)
for package in debian/*.deb; do
    dpkg -x "$package" debian
done
# LLVM's runtime also stands in for GCC's.
for name in libomp.so libgomp.so.1; do
    ln -s ../debian/usr/lib/llvm-14/lib/libomp.so.5 "omp-old/$name"
    ln -s ../3.12/lib/libomp.so "omp-new/$name"
done
cp 3.12/include/omp{,-tools}.h omp-new
touch complete
