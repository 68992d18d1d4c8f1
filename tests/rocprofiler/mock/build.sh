#!/bin/bash
# Builds a mock ROCm in DIR/lib, whose SDK has this version, and its client DIR/client.so.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: build.sh DIR MAJOR MINOR}"/{lib,share/rocprofiler-sdk}
touch "$1/share/rocprofiler-sdk/counter_defs.yaml"
cd "$1/lib"
major=$2 minor=$3
rocm=$([ "$major" = 0 ] && echo "6.$((minor - 2))" || echo 7.0)

flags=("${OPTIMISE:--O0}" -Wall -Werror -fPIC -shared -pthread "-DMAJOR=$major" "-DMINOR=$minor" -L.)

# Takes the library's stem and version, then the compiler's arguments.
library() {
    local file=lib$1.so version=$2
    shift 2
    cc "${flags[@]}" "$@" -ldl "-Wl,-soname,$file.${version%%.*},-rpath,\$ORIGIN" -o "$file.$version"
    ln -sf "$file.$version" "$file.${version%%.*}"
    ln -sf "$file.$version" "$file"
}

library rocprofiler-register 0.5.0 "$here/register.c"
library rocprofiler-sdk "$major.$minor.0" "$here"/{sdk,buffers,tracing,counters,device,sampling}.c
library hsa-runtime64 1.14.0 "$here/hsa.c"
library amdhip64 "$rocm.1" "$here/hip.c" "$here/callback.c" -lrocprofiler-register -lhsa-runtime64
cc "${flags[@]}" "$here/client.c" -lrocprofiler-sdk "-Wl,-rpath,\$ORIGIN/lib" -o ../client.so
