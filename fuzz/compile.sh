#!/bin/bash
# Compiles the seeds of `cpu-code` and `gpu-code` into a folder: compile.sh FOLDER
set -euo pipefail
code=$(realpath "$(dirname "$0")/../tests/source/code")
folder=$(realpath -m "$1")
mkdir -p "$folder"
cp "$code"/*.cubin "$folder"

# Leaves the shell in a new folder, which has module.elf.
build() {
    cd "$(mktemp -d -p "$folder")"
    "$@" -O2 -shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=4096 "$code/work.c" -o module.elf
}

build cc -g
build cc -gdwarf-4 -x c++
build cc -g -gz
build cc -s
build cc -g -gsplit-dwarf
build cc -g -Wl,--build-id
objcopy --only-keep-debug module.elf module.debug
objcopy --strip-all --add-gnu-debuglink=module.debug module.elf

if command -v dwz >/dev/null; then
    build cc -g -Wl,--build-id
    cp module.elf twin
    dwz -m common.debug -M common.debug module.elf twin
fi

if command -v clang-19 >/dev/null; then
    build clang-19 -g -gsplit-dwarf
    llvm-dwp-19 ./*.dwo -o module.elf.dwp
    rm ./*.dwo
    hip=(clang++-19 -x hip -nogpuinc -nogpulib --cuda-device-only --offload-arch=gfx942 -g -O2)
    "${hip[@]}" "$code/kernels.cu" -o "$folder/bundle.hsaco"
    "${hip[@]}" "$code/kernels.cu" --no-gpu-bundle-output -o "$folder/bare.hsaco"
fi
