#!/bin/bash
# Stands in for `apptainer exec --containall`, `podman run` and `docker run`, by its name.
#
# The container has a clean environment, its own user and process ids, a /dev/shm of 64 MB, a
# noexec /tmp, an empty /sys and a read-only root. Of the host's files it has /usr and /etc, which
# are its image, and what is bound. But for Apptainer, it has a network of its own unless told.
set -euo pipefail

if [ "$1" = --inside ]; then
    user=$2 folder=$3 root=/var/tmp
    shift 3
    mount -t tmpfs tmpfs $root
    cd $root
    mkdir usr etc proc sys dev dev/shm tmp old
    ln -s usr/bin usr/sbin usr/lib usr/lib64 .
    touch dev/null
    for path in usr etc dev/null; do mount --rbind /$path $path; done
    mount -t proc proc proc
    mount -t tmpfs -o size=64m,noexec tmpfs dev/shm
    mount -t tmpfs -o noexec tmpfs tmp
    while [ "$1" != -- ]; do
        IFS=: read -r from to access <<<"$1"
        mkdir -p "$(dirname ".$to")"
        if [ -d "$from" ]; then mkdir -p ".$to"; else touch ".$to"; fi
        mount --rbind "$from" ".$to"
        [ "$access" != ro ] || mount -o remount,bind,ro "$root$to"
        shift
    done
    /usr/sbin/pivot_root . old
    umount --lazy /old
    mount -o remount,bind,ro /
    cd "$folder"
    exec unshare --map-user="$user" --map-group="$user" env -i PATH=/usr/bin "${@:2}"
fi

binds=() variables=() network=(--net) folder=/
if [ "${0##*/}" = apptainer ]; then
    network=()
    for name in "${!APPTAINERENV_@}"; do variables+=("${name#APPTAINERENV_}=${!name}"); done
fi
shift
while [ "$1" != IMAGE ]; do
    case "${0##*/} $1 $2" in
    "apptainer --bind "* | [pd]*" --volume "*) binds+=("$2") ;;
    "apptainer --pwd "* | [pd]*" --workdir "*) folder=$2 ;;
    *" --env "*=*) variables+=("$2") ;;
    [pd]*" --env "*) [ ! -v "$2" ] || variables+=("$2=${!2}") ;;
    [pd]*" --network host") network=() ;;
    [pd]*" --uts host" | [pd]*" --security-opt label=disable") ;;
    "podman --userns keep-id" | "docker --user $UID:$UID") ;;
    [pd]*" --gpus "* | [pd]*" --device "* | [pd]*" --group-add "*) ;;
    [pd]*" --rm "* | "apptainer --nv "* | "apptainer --rocm "*) shift && continue ;;
    *) echo "${0##*/}: unknown flag $1 $2" >&2 && exit 125 ;;
    esac
    shift 2
done
exec env -i PATH=/usr/bin unshare --map-root-user --mount --pid --fork "${network[@]}" \
    "$0" --inside "$UID" "$folder" "${binds[@]}" -- "${variables[@]}" "${@:2}"
