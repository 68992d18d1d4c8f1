#!/bin/bash
# Runs a command on `node0` of a cluster of namespaces: nodes.sh COUNT COMMAND...
#
# Each node has its own host name, network and boot clock. Run in a folder with `sys-node0`,
# `sys-node1`, ... and `sys`, each node sees its own tree as `sys`. On the PATH, `ssh NODE COMMAND`
# starts a command there with a fresh environment. Nothing outlives the command, and the cluster
# has no route to anything else. Needs root or user namespaces, and iproute2.
set -euo pipefail

if [ "${1:-}" = --as-node ]; then
    hostname "$2"
    [ ! -d "sys-$2" ] || mount --bind "sys-$2" sys
    touch "/run/nodes/$2.ready"
    exec sleep infinity
elif [ "${1:-}" != --inside ]; then
    user=()
    [ "$(id -u)" = 0 ] || user=(--map-root-user)
    exec unshare "${user[@]}" --net --mount --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
count=$2
shift 2
PATH=/run/nodes:$PATH:/usr/sbin:/sbin

mount -t tmpfs tmpfs /run
mkdir /run/nodes
echo "127.0.0.1 localhost" >/run/nodes/hosts
mount --bind /run/nodes/hosts /etc/hosts
cat >/run/nodes/on <<'SCRIPT'
#!/bin/bash
exec nsenter --target "$(<"/run/nodes/$1.pid")" --net --uts --mount --time --wd "${@:2}"
SCRIPT
cat >/run/nodes/ssh <<'SCRIPT'
#!/bin/bash
while [[ $1 = -* ]]; do shift; done
exec on "$1" env -i "PATH=$PATH" "HOME=$HOME" sh -c "${*:2}"
SCRIPT
chmod +x /run/nodes/on /run/nodes/ssh

ip link add switch type bridge
ip link set switch up
for ((number = 0; number < count; number++)); do
    node=node$number
    echo "10.0.0.$((number + 1)) $node" >>/run/nodes/hosts
    unshare --net --uts --mount --time --boottime $((1000 * (count - number))) --fork \
        "$0" --as-node "$node" >/dev/null 2>&1 &
    until [ -e "/run/nodes/$node.ready" ]; do
        kill -0 $!
        sleep 0.01
    done
    pid=$(pgrep --parent $!)
    echo "$pid" >"/run/nodes/$node.pid"
    ip link add "$node" master switch up type veth peer name eth0 netns "$pid"
    on "$node" sh -c "ip link set lo up; ip address add 10.0.0.$((number + 1))/24 dev eth0; ip link set eth0 up"
done
on node0 "$@"
