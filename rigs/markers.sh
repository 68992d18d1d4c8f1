#!/bin/bash
# Puts the vendors' marker libraries in DIR, for tests/markers: NVTX's headers and Python
# package, and AMD's ROCTx. Needs x86-64 Debian and pip.
set -euo pipefail
pip=$(realpath -s "${2:?usage: markers.sh DIR PIP}")
mkdir -p "$1"
cd "$1"
[ ! -e complete ] || exit 0

"$pip" install -q --disable-pip-version-check --upgrade --no-deps --target python \
    nvidia-nvtx-cu12==12.9.79 nvtx==0.2.17

# Debian 12 has no ROCTx. A private apt state fetches Debian 13's from the system's own mirror,
# and it is unpacked, never installed.
# shellcheck disable=SC2016 # apt expands this itself
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$')
mkdir -p apt/lists/partial apt/cache/archives/partial apt/none
: >apt/status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >apt/sources.list
apt=(apt-get -qq -o "Dir::Etc::sourcelist=$PWD/apt/sources.list" -o "Dir::Etc::sourceparts=$PWD/apt/none"
    -o "Dir::State::lists=$PWD/apt/lists" -o "Dir::State::status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt/cache")
"${apt[@]}" update
(cd apt && "${apt[@]}" download libroctx64-4 && dpkg -x libroctx64-4_*.deb files)
cp -L apt/files/usr/lib/x86_64-linux-gnu/libroctx64.so.4 .
rm -r apt
touch complete
