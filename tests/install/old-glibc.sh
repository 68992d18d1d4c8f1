#!/bin/bash
# Uses BINARY in a root folder that holds nothing but the old glibc of the compiler OLD_CC.
set -euo pipefail
binary=$(realpath "${1:?usage: old-glibc.sh BINARY [--emulated]}")
cd "$(dirname "$0")/../.."
source tests/install/common.sh

root=$scratch/root
mkdir -p "$root"/{bin,dev,proc,sys,tmp,usr,home}
cp -R "$("$OLD_CC" -print-sysroot)/lib64" "$root"
cp "$("$OLD_CC" -print-file-name=libgcc_s.so.1)" "$root/lib64"
ln -s lib64 "$root/lib"
cp "$binary" "$root/bin/ergscope"

# The mounts end with the namespace.
# shellcheck disable=SC2016 # the inner shell expands these
inside() {
    timeout 120 unshare --map-root-user --mount sh -ec '
        mount --rbind /dev "$0/dev"
        mount --rbind /proc "$0/proc"
        exec env -i HOME=/home PATH=/bin ${CALI_CONFIG:+"CALI_CONFIG=$CALI_CONFIG"} \
            "$(command -v unshare)" --root="$0" --wd=/home "$@"' \
        "$root" "$@"
}

prefix=$(inside ergscope config --prefix)
build() {
    "$OLD_CC" "$1" -o "$root/bin/$(basename "$1" .c)" -I"$root$prefix/include" \
        -L"$root$prefix/lib" -Wl,-rpath,"$prefix/lib" "${@:2}"
}
build tests/install/load.c -ldl
build tests/install/busy.c -lcaliper -pthread
build tests/languages/app.c -lergscope
cd "$root/home"

mapfile -t libraries < <(find "$root$prefix/lib" -type f -name '*.so' -printf "$prefix/lib/%f\n")
found=$(inside load "${libraries[@]}")
[ "$found" = "$GLIBC" ] || fail "the root folder has glibc $found, not $GLIBC"

inside ergscope run --quiet -o app.erg -- app >/dev/null
inside ergscope report app.erg --view flat --csv >flat.csv
expect_steps flat.csv

# qemu maps a program's code as data, so samples get no names, and it refuses the `clone` with
# which a linked program starts its helper.
if [ "${2:-}" != --emulated ]; then
    for sampler in auto timer; do
        inside ergscope run --quiet --force --sampler $sampler -o busy.erg -- busy
        inside ergscope report busy.erg --view samples --csv >samples.csv
        grep -q spin samples.csv || fail "--sampler $sampler did not find spin: $(cat samples.csv)"
    done
    CALI_CONFIG=runtime-report,output=caliper.txt inside busy
    grep -q '^busy ' caliper.txt || fail "no region in Caliper's report: $(cat caliper.txt)"
fi
pass "the binary and its ${#libraries[@]} libraries work on glibc $GLIBC"
