#!/bin/bash
# Fails if the binary, or a library that it embeds, needs more than a plain system with that glibc.
set -euo pipefail
usage="usage: check-symbols.sh GLIBC BINARY"
glibc=${1:?$usage}
binary=${2:?$usage}
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT

# The libgcc_s of GCC 8, which came with glibc 2.28.
gcc=7.0.0
libraries='lib(c|m|dl|rt|util|pthread|gcc_s)\.so\.[0-9]|ld-linux-.*|libergscope\.so'

is_at_most() {
    [[ $1 == [0-9]* ]] && printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet
}

# Prints a line for each need of the file that is not allowed.
excess() {
    local dynamic version
    dynamic=$(LC_ALL=C readelf --wide --dynamic --version-info "$1")
    sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' <<<"$dynamic" | grep -vxE "$libraries" || true
    sed -n 's/.*(R\(UN\)\?PATH).*\[\(.*\)\]/the rpath \2/p' <<<"$dynamic" |
        grep -vx "the rpath .ORIGIN" || true
    sed -n 's/.* Name: \([^ ]*\)  Flags: .*/\1/p' <<<"$dynamic" | while read -r version; do
        case $version in
        GLIBC_*) is_at_most "${version#*_}" "$glibc" ;;
        GCC_*) is_at_most "${version#*_}" "$gcc" ;;
        *) false ;;
        esac || echo "$version"
    done
}

prefix=$(ERGSCOPE_HOME=$home "$binary" config --prefix)
mapfile -t files < <(find "$prefix/lib" -type f -name '*.so')
if [ ${#files[@]} = 0 ]; then
    echo "found no libraries in $prefix/lib" >&2
    exit 1
fi
status=0
for file in "$binary" "${files[@]}"; do
    needs=$(shopt -s inherit_errexit && excess "$file" | sort -u | paste -sd ' ')
    if [ -n "$needs" ]; then
        echo "${file##*/} needs $needs, which a system with glibc $glibc lacks" >&2
        status=1
    fi
done
[ $status != 0 ] || echo "the binary and its ${#files[@]} libraries need only glibc $glibc"
exit $status
