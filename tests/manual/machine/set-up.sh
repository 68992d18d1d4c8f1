#!/bin/bash
# Gives the current folder what every page finds: a sensor, CUDA's mocks and the names of tools.
set -euo pipefail
mkdir -p bin driver cuda/lib64 stock sys/class/{kfd,hwmon/hwmon0}

# A power reading is right without being advanced, however loaded the machine.
echo amd_hsmp_hwmon >sys/class/hwmon/hwmon0/name
echo 100000000 >sys/class/hwmon/hwmon0/power1_input

mock=$REPOSITORY/tests/cuda_mock
library() {
    cc -shared -fPIC -pthread "${@:2}" -ldl -o "$1" "-Wl,-soname,${1##*/}"
}
library driver/libcuda.so.1 "$mock"/{libcuda,memory}.c
library cuda/lib64/libcupti.so.13 "$mock"/{libcupti,profiler}.c driver/libcuda.so.1
library cuda/lib64/libnvperf_host.so "$mock/nvperf.c"
library cuda/lib64/libnvperf_target.so "$mock/nvperf.c"

tool() {
    printf '#!/bin/sh\n%s "$@"\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}
tool mpicc "exec mpicc.openmpi"
tool mpicxx "exec mpicxx.openmpi"
tool python "exec '$RIGS/hosts-rig/3.12/bin/python'"
tool python-with-readers \
    "PYTHONDONTWRITEBYTECODE=1 PYTHONPATH='$REPOSITORY/python' exec '$RIGS/oracles-rig/bin/python3'"

# No example may reach beyond its scratch folder.
for name in sudo ssh scp curl wget git cargo rustup npm pip pip3 pipx spack apt apt-get micromamba \
    docker podman apptainer singularity sysctl modprobe mount sbatch salloc; do
    tool "$name" "echo '$name cannot run in a test; see not-run.txt' >&2; exit 127;"
done
