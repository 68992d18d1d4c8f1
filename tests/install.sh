#!/bin/sh
# Runs the demo in a copy of the tree. Then installs ergscope from it both ways, removes
# everything but the installed binary, and has an ordinary user measure a program with it.
set -eu

tree=$(cd "$(dirname "$0")/.." && pwd)
# Kept between runs, so that dependencies compile only once.
cache=${CARGO_TARGET_DIR:-$tree/target}/install-test
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)
copy="$cache/source copy"
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch" "$copy"' EXIT
trap 'exit 130' INT TERM

# Optimising takes many minutes. Only the libraries that need just libc cannot be linked without.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off
export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
export CARGO_PROFILE_HOSTED_OPT_LEVEL=0 CARGO_PROFILE_HOSTED_LTO=off
export CARGO_PROFILE_FREESTANDING_OPT_LEVEL=3 CARGO_PROFILE_FREESTANDING_LTO=fat

fail() {
    echo "install test: $*" >&2
    exit 1
}

# A cargo home that shares the user's downloads but not the user's git checkouts.
make_cargo_home() {
    mkdir -p "$cache/cargo"
    for shared in registry config config.toml; do
        original=${CARGO_HOME:-$HOME/.cargo}/$shared
        if [ -e "$original" ]; then
            ln -sfn "$original" "$cache/cargo/$shared"
        fi
    done
}

copy_tree() {
    rm -rf "$copy"
    mkdir "$copy"
    tar -C "$tree" -c Cargo.toml Cargo.lock README.md bench build.rs build crates docs examples \
        include python scripts src tests viewer/dist | tar -C "$copy" -x
}

commit_copy() {
    git -C "$copy" -c init.defaultBranch=main init --quiet
    git -C "$copy" add --all
    git -C "$copy" -c user.name=test -c user.email=test@example.invalid \
        -c commit.gpgsign=false commit --quiet --no-verify --message "Copy the tree"
}

restore_target() {
    if [ -d "$cache/hidden" ]; then
        mv "$cache/hidden" "$cache/target"
    fi
}

run_demo() {
    restore_target
    CARGO_HOME=$cache/cargo CARGO_TARGET_DIR=$cache/target CARGO_TERM_QUIET=true \
        "$copy/scripts/demo.sh" >"$scratch/demo" 2>&1 || fail "the demo failed: $(cat "$scratch/demo")"
    grep -q "exit status 0" "$scratch/demo" || fail "the demo gave no summary: $(cat "$scratch/demo")"
}

install_as() {
    root=$scratch/$1
    shift
    restore_target
    CARGO_HOME=$cache/cargo cargo install --quiet --root "$root" --target-dir "$cache/target" "$@"
    rm -rf "$copy" "$cache/cargo/git"
    mv "$cache/target" "$cache/hidden"
    [ "$(ls "$root/bin")" = ergscope ] || fail "expected one binary, found: $(ls "$root/bin")"
    chmod -R a+rX "$root"
}

as_ordinary_user() {
    if [ "$(id -u)" = 0 ] && setpriv --reuid 65534 --regid 65534 --clear-groups true 2>/dev/null; then
        chown -R 65534:65534 "$home"
        setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
    else
        "$@"
    fi
}

measure_with() {
    home=$scratch/$1-user
    mkdir -p "$home/no-sensors"
    cp "$tree/tests/languages/app.c" "$home/"
    cat >"$home/session.sh" <<'SESSION'
cd
cc app.c $(ergscope config --cflags --libs) -o app
./app >/dev/null
ergscope run --sysfs no-sensors -o first.erg -- ./app >/dev/null 2>summary
ergscope report first.erg --view flat --csv >flat.csv
SESSION
    as_ordinary_user env -i HOME="$home" PATH="$scratch/$1/bin:$PATH" sh -eu "$home/session.sh" ||
        fail "the binary from --$1 failed; its summary: $(cat "$home/summary")"
    grep -q solve "$home/summary" || fail "no region in the summary: $(cat "$home/summary")"
    grep -Eq '(^|,)step,(.*,)?3(,|$)' "$home/flat.csv" ||
        fail "expected 3 visits of step in: $(cat "$home/flat.csv")"
    [ -f "$home/.cache/ergscope/current/lib/libergscope.so" ] ||
        fail "the libraries are not in the user's cache"
    echo "install test: cargo install --$1 works"
}

make_cargo_home

copy_tree
run_demo
install_as path --path "$copy" --locked
measure_with path

copy_tree
commit_copy
install_as git --git "file://$copy"
measure_with git
