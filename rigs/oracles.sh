#!/bin/bash
# Makes DIR a Python environment with the field's own readers, for tests/formats, and installs
# what they run on: otf2-print, node for Perfetto's trace processor, and Java for Spark.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=scripts/needs.sh
source "$here/../scripts/needs.sh"
rig=${1:?usage: oracles.sh DIR}

need_packages otf2-print:otf2-tools node:nodejs java:default-jre-headless
! cmp -s "$here/oracles/requirements.txt" "$rig/complete" || exit 0

python3 -m venv "$rig"
"$rig/bin/pip" install -q --disable-pip-version-check -r "$here/oracles/requirements.txt"
cp "$here/oracles/requirements.txt" "$rig/complete"
