#!/bin/bash
# provide.sh PAGE WORD...
# Makes, in the current folder, the reader's own files that these words of a command name.
set -euo pipefail
page=$1
shift
files=$REPOSITORY/tests/manual/machine/files
corpus=$REPOSITORY/../shared/corpus
stock=$MACHINE/stock
export ERGSCOPE_HOME=$MACHINE/prefixes

# stocked NAME: the path of what the function make_NAME makes, once for all pages.
stocked() {
    (
        cd "$stock"
        flock 9
        [ -e "$1" ] || "make_${1//[-.]/_}" 9>&- >&2
    ) 9>"$stock/$1.lock" || exit
    echo "$stock/$1"
}

# take NAME PATH: a copy of it.
take() {
    local from
    from=$(stocked "$1")
    mkdir -p "$(dirname "$2")"
    cp -a "$from" "$2"
}

build() {
    local flags
    read -ra flags <<<"$(ergscope config --cflags --libs)"
    mpicc -O1 -g "$files/app.c" "$@" "${flags[@]}"
}

cuda=(-DCUDA "-I$REPOSITORY/tests/cuda_mock" "$MACHINE/driver/libcuda.so.1")
make_app() { build "${cuda[@]}" -o app; }
make_faster() { build "${cuda[@]}" -DSTEPS=10 -o faster; }

make_amd() {
    "$REPOSITORY/tests/rocprofiler/mock/build.sh" rocm 1 0
    build -DROCM -DMAJOR=1 -DMINOR=0 "-I$REPOSITORY/tests/rocprofiler/mock" \
        -Lrocm/lib "-Wl,-rpath,$stock/rocm/lib" -lamdhip64 -o amd
}

make_caliper() {
    local prefix
    prefix=$(ergscope config --prefix)
    # With an rpath of the new kind, so that `ergscope env` decides which copy it finds.
    mpicxx "$files/app.cpp" "-I$prefix/include" "-L$prefix/lib" -lcaliper -o caliper \
        "-Wl,--enable-new-dtags,-rpath,$prefix/lib"
}

record() { ergscope run -q -o "$1" -- mpirun -n "$2" "$(stocked app)"; }
make_run_erg() { record run.erg 2; }
make_serial_erg() { ergscope run -q -o serial.erg -- "$(stocked app)"; }
make_repeats() { ergscope run -q --repeat 3 -o repeats -- "$(stocked app)"; }

exported() { ergscope export "$(stocked run.erg)" --to "$1" -o "$2"; }

# watts COLUMN FIRST LAST: a meter's log over these seconds.
watts() {
    echo "time_s,$1"
    seq -f '%.0f,250' "$2" "$3"
}

# A job script for four MI300A, which also moves the reader to such a node.
amd_job() {
    mkdir -p "$(dirname "$1")"
    python3 "$REPOSITORY/rigs/amd/fake_sysfs.py" node --node mi300a
    cat "$REPOSITORY/tests/programs/compat/scorep/amd.sh" - >"$1" <<<"export ERGSCOPE_SYSFS=$PWD/node/sys"
}

provide() {
    case $page:$1 in
    amd-sdk:app) take amd app ;;
    caliper*:app | *:old_app) take caliper "$1" ;;
    *:app) take app app ;;
    *:app-new) take faster "$1" ;;
    *:papi_app.c) cp "$files/papi.c" "$1" ;;
    scorep:app.cpp) echo 'int main() {}' >"$1" ;;
    scorep:cmake) cp "$files/CMakeLists.txt" . && provide app.cpp ;;
    scorep:configure) cp "$files/configure" . && echo 'int main(void) {}' >app.c ;;
    scorep:runs/setup-run-params.sh) amd_job "$1" ;;
    *:app.c | *:app.cpp | *:train.py) cp "$files/$1" . ;;
    *:data) seq 50000 >data ;;

    *:run.erg) take run.erg "$1" ;;
    *:runs/\*) take run.erg runs/2.erg && take serial.erg runs/1.erg ;;
    diff:main | diff:pr) take repeats "$1" ;;

    *:traces.otf2 | *:scorep-run/traces.otf2) exported otf2 "$1" ;;
    *:profile.cubex) cp "$corpus/otf2/scorep-hybrid/profile.cubex" . ;;
    *:spot.cali) cp "$corpus/cali/lulesh-spot-27ranks.cali" "$1" ;;
    *:trace-\*.cali) for rank in 0 1; do cp "$corpus/cali/ring-event-trace/rank$rank.cali" "trace-$rank.cali"; done ;;
    *:trace.json.gz) cp "$corpus/chrome/a100-alexnet.json.gz" "$1" ;;
    *:rank-\*.json.gz) for rank in 0 1; do cp "$corpus/chrome/two-of-128-ranks/sampled_rank-$rank.json.gz" "rank-$rank.json.gz"; done ;;
    caliper-cube:traces/) mkdir traces && CALI_CONFIG=event-trace,outdir=traces "$(stocked caliper)" ;;
    caliper-cube:app.erg) take run.erg "$1" ;;
    caliper-cube:app.json) exported json-split "$1" ;;
    caliper-cube:[ab].cali) exported cali "$1" ;;
    *:traces/) cp -r "$corpus/chrome/two-of-128-ranks" "$1" ;;
    formats:out/ | pytorch-rocprofv3:out/) cp -r "$corpus/rocprofv3/llm-decode" "$1" ;;

    # Each log is on the clock of the input that it is joined with.
    tables:kernels.csv.gz) cp "$corpus/../energy/nvidia/paused/kernels.csv.gz" . ;;
    tables:power.csv) gunzip <"$corpus/../energy/nvidia/paused/sensor.csv.gz" >"$1" ;;
    formats:power.csv | *:amd-smi.csv) watts gpu_w 342320 342340 >"$1" ;;
    *:power.csv | *:wall-plug.csv) watts node_w $((EPOCHSECONDS - 900)) $((EPOCHSECONDS + 60)) >"$1" ;;
    esac
}

for word; do
    compgen -G "./${word%/}" >/dev/null || provide "$word"
done
