#!/bin/bash
# Runs a script as root on a machine with the users `ann` and `bob`: machine.sh BINARY SCRIPT
#
# It is made of namespaces, so nothing outlives it, and its network and its temporary folders are
# its own. The current folder is its /mnt, with the users' homes; `sys` in there is its /sys.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --mount --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi
mkdir -p bin tests programs home/{ann,bob}
touch bin/ergscope
mount --bind "$1" bin/ergscope
mount --bind "$(dirname "$0")" tests
mount --bind "$(dirname "$0")/../programs" programs
ln -sf ../tests/engine.sh bin/apptainer
ln -sf ../tests/engine.sh bin/podman
ln -sf ../tests/engine.sh bin/docker
mount --rbind . /mnt
mount --bind /mnt/sys /sys
for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o mode=1777 tmpfs $folder; done
chmod 755 /mnt /mnt/home /mnt/home/*
chown 40001:40001 /mnt/home/ann
chown 40002:40002 /mnt/home/bob
cd /mnt/home/ann

as() {
    local id=$1 name=$2
    shift 2
    setpriv --reuid "$id" --regid "$id" --clear-groups \
        env -i PATH=/mnt/bin:/usr/bin:/bin HOME="/mnt/home/$name" "$@"
}
ann() { as 40001 ann "$@"; }
bob() { as 40002 bob "$@"; }

# Ann's ./work, on the stand-in for Caliper.
build() {
    local prefix
    prefix=$(ann ergscope config --prefix)
    ann cc -O1 -pthread /mnt/tests/work.c -o work \
        -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lcaliper
}

# Waits until a command succeeds.
await() {
    for _ in {1..3000}; do
        if "$@"; then return; fi
        sleep 0.02
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

# The processes of either user.
pids() { grep -lsE '^Uid:\s4000[12]' /proc/[0-9]*/status | cut -d/ -f3 || true; }
all_have_ended() { [ -z "$(pids)" ]; }

eval "$2"
