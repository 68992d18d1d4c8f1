# shellcheck shell=bash
# A compiler and linker for glibc 2.28, that of RHEL 8; SLES 15 has a newer one since SP3.

GLIBC=2.28

# use_old_glibc DIR ARCH [PACKAGE...]: fetches them from conda-forge into DIR, unless they are
# there, and has cargo build with them for ARCH. Sets OLD_CC to the compiler.
use_old_glibc() {
    local folder=$1 arch=$2
    shift 2
    local platform=linux-${arch/x86_64/64} triple=${arch}_unknown_linux_gnu
    export OLD_CC=$folder/bin/$arch-conda-linux-gnu-gcc
    if [ ! -e "$folder/complete" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "micromamba is not on PATH; it fetches the compiler for glibc $GLIBC" >&2
            return 1
        fi
        rm -rf "$folder"
        # A cache of its own, since the tests' rigs are fetched at the same time.
        CONDA_PKGS_DIRS=$folder-packages micromamba create --quiet --yes --prefix "$folder" \
            --channel conda-forge "gcc_impl_$platform=14.3" "sysroot_$platform=$GLIBC" "$@"
        rm -rf "$folder-packages"
        # These add the toolchain's own folder to the rpath of all that it links.
        rm -f "$folder/lib/gcc/$arch"-*/*/specs
        touch "$folder/complete"
    fi
    export "CARGO_TARGET_${triple^^}_LINKER=$OLD_CC" "CC_$triple=$OLD_CC" "AR_$triple=$OLD_CC-ar"
    # Flags such as -C target-cpu=native would tie the result to this machine.
    export CARGO_ENCODED_RUSTFLAGS=
    unset CFLAGS
}
