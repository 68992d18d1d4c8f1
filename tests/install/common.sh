# shellcheck shell=bash
# What the tests of the packages share. Sourcing it makes a scratch folder, which the exit removes.

tree=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$tree/scripts/needs.sh"
source "$tree/packaging/toolchain.sh"
target=$(realpath -m "${CARGO_TARGET_DIR:-$tree/target}")
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

fail() {
    echo "install test: $*" >&2
    exit 1
}

pass() {
    echo "install test: $*"
}

# Optimising takes many minutes. Only the libraries that need just libc cannot be linked without.
build_unoptimised() {
    export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off
    export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
    export CARGO_PROFILE_HOSTED_OPT_LEVEL=0 CARGO_PROFILE_HOSTED_LTO=off
    export CARGO_PROFILE_FREESTANDING_OPT_LEVEL=3 CARGO_PROFILE_FREESTANDING_LTO=fat
}

# use_oldest_tools ARCH: builds for the old glibc, with the oldest Rust that Cargo.toml promises.
use_oldest_tools() {
    local rust tools
    rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$tree/Cargo.toml")
    tools=$target/release-tools/$1-rust$rust
    use_old_glibc "$tools" "$1" "rust=$rust" "rust-std-$1-unknown-linux-gnu=$rust"
    PATH=$tools/bin:$PATH
}

# as_new_user SCRIPT [ARGS...]: runs it in bash with a clean environment, in the new folder
# $home, and not as root.
as_new_user() {
    local script=$1 become=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    shift
    home=$(mktemp -d -p "$scratch")
    mkdir "$home/no-sensors"
    cp "$tree/tests/languages/app.c" "$home"
    if [ "$(id -u)" = 0 ] && "${become[@]}" true 2>/dev/null; then
        chown -R 65534:65534 "$home"
    else
        become=()
    fi
    "${become[@]}" env -i -C "$home" HOME="$home" PATH="$PATH" bash -euc "$script" session "$@"
}

# Checks `report --view flat --csv` of a run of app.c.
expect_steps() {
    grep -Eq '(^|,)step,(.*,)?3(,|$)' "$1" || fail "expected 3 visits of step in: $(cat "$1")"
}

# Has a new user build and measure a program with the ergscope in a folder.
# shellcheck disable=SC2016 # the session expands these
measure_with() {
    as_new_user 'PATH=$1:$PATH
        test -x "$1/ergscope"
        cc app.c $(ergscope config --cflags --libs) -o app
        ./app >/dev/null
        ergscope run --sysfs no-sensors -o first.erg -- ./app >/dev/null 2>summary
        ergscope report first.erg --view flat --csv >flat.csv' "$1" ||
        fail "$1/ergscope failed; its summary: $(cat "$home/summary")"
    grep -q solve "$home/summary" || fail "no region in the summary: $(cat "$home/summary")"
    expect_steps "$home/flat.csv"
    [ -f "$home/.cache/ergscope/current/lib/libergscope.so" ] ||
        fail "the libraries are not in the user's cache"
}

# install_and_measure BUILD_FOLDER SOURCE [ARGS...]: runs `cargo install ARGS`, removes SOURCE,
# and uses the binary while the build is out of its reach.
install_and_measure() {
    local build=$1 source=$2 root
    shift 2
    root=$(mktemp -d -p "$scratch")
    cargo install --quiet --root "$root" --target-dir "$build" "$@"
    [ "$(ls "$root/bin")" = ergscope ] || fail "expected one binary, found: $(ls "$root/bin")"
    chmod -R a+rX "$root"
    rm -rf "$source" "$build-hidden"
    mv "$build" "$build-hidden"
    measure_with "$root/bin"
    mv "$build-hidden" "$build"
}

# run_demo TREE BUILD_FOLDER
run_demo() {
    CARGO_TARGET_DIR=$2 CARGO_TERM_QUIET=true "$1/scripts/demo.sh" >"$scratch/demo" 2>&1 ||
        fail "the demo failed: $(cat "$scratch/demo")"
    grep -q "exit status 0" "$scratch/demo" || fail "the demo gave no summary: $(cat "$scratch/demo")"
    pass "the demo works"
}
