#!/bin/bash
# Installs the tarball and the wheel from the folder DIST, and uses them.
# shellcheck disable=SC2016 # the sessions expand their variables
set -euo pipefail
dist=$(realpath "${1:?usage: bundles.sh DIST}")
cd "$(dirname "$0")/../.."
source tests/install/common.sh
need_shells_and_man
cd "$scratch"

expect_files() {
    local folder=$1 file
    shift
    for file in "$@"; do
        [ -s "$folder/$file" ] || fail "$folder lacks $file"
    done
}

check_man_pages_and_completions() {
    local share=$1/share
    expect_files "$share/man/man1" ergscope.1 ergscope-run.1
    mandoc -T lint -W error "$share"/man/man1/* || fail "the man pages are malformed"
    as_new_user 'source "$1/bash-completion/completions/ergscope"
        complete -p ergscope >/dev/null
        zsh -fc "fpath=($1/zsh/site-functions \$fpath); autoload compinit; compinit -uD
            autoload +X \$_comps[ergscope]; functions _ergscope" | grep -q -e --sensor-period
        fish --no-config -c "source $1/fish/vendor_completions.d/ergscope.fish
            complete -C \"ergscope run --sensor-\"" | grep -q -e --sensor-period' "$share" ||
        fail "a shell does not complete"
}

# A site links to the module's folder from its own tree.
check_module() {
    mkdir site-modules
    ln -s "$1/share/modulefiles/ergscope" site-modules
    as_new_user 'module() { eval "$(modulecmd bash "$@")"; }
        before=$PATH
        for folder in "$1/share/modulefiles" "$2"; do
            export MODULEPATH=$folder
            module load ergscope
            test "$(command -v ergscope)" = "$1/bin/ergscope"
            test "$(man -w ergscope-run)" = "$1/share/man/man1/ergscope-run.1"
            module unload ergscope
            test "$PATH" = "$before"
            export MANPATH=/usr/share/man
        done' "$1" "$scratch/site-modules" || fail "the module does not load and unload"
}

check_tarball() {
    mkdir tarball
    tar -C tarball --extract --strip-components=1 --file "$dist"/*.tar.gz
    chmod 755 tarball
    expect_files tarball/share/doc/ergscope LICENSE-{MIT,APACHE,THIRD-PARTY} docs/install.md
    grep -q 'Meta Platforms\|Facebook' tarball/share/doc/ergscope/LICENSE-THIRD-PARTY ||
        fail "zstd's notice is missing"
    measure_with "$scratch/tarball/bin"
    check_man_pages_and_completions "$scratch/tarball"
    check_module "$scratch/tarball"
    pass "the tarball, its module, man pages and completions work"
}

check_wheel() {
    python3 -m venv venv
    venv/bin/pip install -q --disable-pip-version-check --no-index --find-links "$dist" ergscope
    chmod -R a+rX venv
    measure_with "$scratch/venv/bin"
    expect_files venv share/man/man1/ergscope.1 share/bash-completion/completions/ergscope
    expect_files venv/lib/*/site-packages/ergscope-*.dist-info/licenses LICENSE-{MIT,THIRD-PARTY}
    # As in a notebook's kernel, PATH does not lead to the binary.
    env -i HOME="$scratch" venv/bin/ergscope run --quiet --sysfs "$home/no-sensors" -o python.erg -- \
        venv/bin/python -I -c 'import ergscope
for _ in range(3):
    with ergscope.region("step"): pass'
    env -i PATH="$scratch" venv/bin/python -c 'from ergscope._command import run
print(run("ergscope", ["report", "python.erg", "--view=flat", "--csv"])[0].decode())' >python.csv
    expect_steps python.csv
    pass "the wheel works"
}

check_tarball
check_wheel
