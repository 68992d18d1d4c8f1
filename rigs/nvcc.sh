#!/bin/bash
# Puts nvcc and nvdisasm in DIR/nvidia/cu13/bin, for the tests that read cubins. They need no GPU.
set -euo pipefail
pip=${2:?usage: nvcc.sh DIR PIP}
[ ! -e "$1/complete" ] || exit 0

"$pip" install -q --disable-pip-version-check --upgrade --no-deps --target "$1" \
    nvidia-cuda-nvcc==13.5.37 nvidia-cuda-nvdisasm==13.5.76 nvidia-nvvm==13.5.79 \
    nvidia-cuda-crt==13.5.79 nvidia-cuda-runtime==13.5.76 nvidia-cuda-cccl==13.3.5.0.6
touch "$1/complete"
