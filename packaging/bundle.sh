#!/bin/bash
# Packs a built binary into OUT, as a tarball and a wheel for systems with that glibc or a newer.
set -euo pipefail
usage="usage: bundle.sh GLIBC BINARY OUT"
glibc=${1:?$usage}
binary=$(realpath "${2:?$usage}")
mkdir -p "${3:?$usage}"
out=$(realpath "$3")
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

version=$("$binary" --version)
version=${version#ergscope }
arch=$(uname -m)
name=ergscope-$version-$arch-linux-glibc$glibc
root=$stage/$name
licences=(LICENSE-APACHE LICENSE-MIT "$stage/LICENSE-THIRD-PARTY")
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# What the tarball and the wheel have in common.
stage_command() {
    install -D "$binary" "$root/bin/ergscope"
    "$binary" man "$root/share/man/man1"
    local place
    for place in bash:bash-completion/completions/ergscope zsh:zsh/site-functions/_ergscope \
        fish:fish/vendor_completions.d/ergscope.fish; do
        "$binary" completions "${place%:*}" | install -D -m 644 /dev/stdin "$root/share/${place#*:}"
    done
    python3 packaging/licences.py "$arch-unknown-linux-gnu" >"$stage/LICENSE-THIRD-PARTY"
}

# Adds the command to the pure wheel of python/, which has the metadata.
pack_wheel() {
    local python=$stage/tools/bin/python unpacked=$stage/ergscope-$version
    python3 -m venv "$stage/tools"
    "$python" -m pip install -q --disable-pip-version-check -r packaging/tools.txt
    "$python" -m flit_core.wheel --outdir "$stage" python >/dev/null
    "$python" -m wheel unpack --dest "$stage" "$stage"/*.whl >/dev/null
    local data=$unpacked/ergscope-$version.data info=$unpacked/ergscope-$version.dist-info
    if [ ! -d "$info" ]; then
        echo "python/pyproject.toml must have the binary's version, $version" >&2
        return 1
    fi
    mkdir -p "$data/data"
    cp -R "$root/bin" "$data/scripts"
    cp -R "$root/share" "$data/data"
    install -D -m 644 -t "$info/licenses" "${licences[@]}"
    sed -i -e 's/^Root-Is-Purelib:.*/Root-Is-Purelib: false/' \
        -e "s/^Tag:.*/Tag: py3-none-manylinux_${glibc/./_}_$arch/" "$info/WHEEL"
    "$python" -m wheel pack --dest-dir "$out" "$unpacked" >/dev/null
}

pack_tarball() {
    install -D -m 644 packaging/modulefile "$root/share/modulefiles/ergscope/$version"
    install -D -m 644 -t "$root/share/doc/ergscope" README.md "${licences[@]}"
    cp -R docs examples "$root/share/doc/ergscope"
    tar -C "$stage" --create --gzip --file "$out/$name.tar.gz" --sort=name --mode=go=rX \
        --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$name"
}

packaging/check-symbols.sh "$glibc" "$binary"
stage_command
pack_wheel
pack_tarball
