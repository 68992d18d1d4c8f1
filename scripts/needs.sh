# shellcheck shell=bash
# Set-up that the other scripts share.

# Installs the Debian package of each COMMAND:PACKAGE whose command is missing.
need_packages() {
    local missing=() need apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for need in "$@"; do
        command -v "${need%%:*}" >/dev/null || missing+=("${need##*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "install these packages, or your system's equivalents, and run this again: ${missing[*]}" >&2
        return 1
    fi
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# They try the packages' module file, man pages and completions.
need_shells_and_man() {
    need_packages modulecmd:environment-modules man:man-db mandoc:mandoc zsh:zsh fish:fish
}

need_rust() {
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    if ! command -v cargo >/dev/null; then
        echo "cargo is not on PATH; install Rust 1.88 or later with rustup, which needs no root" >&2
        return 1
    fi
}
