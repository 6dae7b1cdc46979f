#!/usr/bin/env bash
# A disposable Debian host with systemd, sshd, a real Docker engine and stand-in GPUs.
#
#   testhost.sh up         boot a fresh one, fill its registry and write $WORK/inventory.yml
#   testhost.sh ssh CMD    run CMD on it as the sudo user "ops"
#   testhost.sh run CMD    run CMD here, but on the test network
#   testhost.sh down       power it off and discard every change
#
# Needs root and what install-packages.sh installs. Both ends of the link live in namespaces
# made here, so the test host has no route out and this machine's network stays as it is.
set -euo pipefail

SELF=$(realpath "$0")
HERE=$(dirname "$SELF")
CACHE=$HOME/.cache/dgxlens-test
WORK=$CACHE/host
BASE=$WORK/base
DEBS=$WORK/debs
STATE=$WORK/state
NAME=testhost
CTL_NS=dgxlens-controller CTL_IP=10.182.0.1
BOX_NS=dgxlens-$NAME BOX_IP=10.182.0.2
REGISTRY=$CTL_IP:18250
PACKAGES=systemd,systemd-sysv,dbus,openssh-server,sudo,python3,python3-apt,docker.io,docker-cli
PACKAGES+=,iptables,iproute2,ca-certificates,curl,procps

die() { echo "$NAME: $*" >&2; exit 1; }
on_network() { ip netns exec "$CTL_NS" "$@"; }
on_host() { ssh -F "$STATE/ssh_config" "$NAME" "$@"; }

# The hierarchies that systemd manages: two on a hybrid machine, one on pure v2.
cgroup_dirs() {
    findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,OPTIONS |
        awk -v name="$BOX_NS" '$2 == "cgroup2" || /name=systemd/ { print $1 "/" name }'
}

build_base() {
    [ ! -e "$BASE.done" ] || return 0
    local mirror
    # shellcheck disable=SC2016  # apt expands $(REPO_URI) itself
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || die "apt knows no Debian mirror: run apt-get update"
    mkdir -p "$WORK"
    rm -rf --one-file-system "$BASE"
    unshare --mount debootstrap --variant=minbase --include="$PACKAGES" trixie "$BASE" "$mirror" \
        >"$WORK/debootstrap.log" 2>&1 || die "debootstrap failed: see $WORK/debootstrap.log"
    touch "$BASE.done"
}

# The servers come from the test host's Debian release, the registry from this machine's.
unpack_programs() {
    [ ! -e "$DEBS.done" ] || return 0
    mkdir -p "$DEBS/lists/partial"
    local deb guest=(-qq -o "Dir::Etc::sourcelist=$BASE/etc/apt/sources.list"
        -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$DEBS/lists" -o "Dir::Cache=$DEBS"
        -o Dir::State::status=/dev/null -o APT::Sandbox::User=root)
    (
        cd "$DEBS"
        apt-get "${guest[@]}" update
        apt-get "${guest[@]}" download prometheus promtool prometheus-{alertmanager,node-exporter}
        apt-get -qq -o APT::Sandbox::User=root download busybox-static docker-registry
    )
    for deb in "$DEBS"/*.deb; do dpkg-deb -x "$deb" "$DEBS/root"; done
    # For the test that takes Docker away and has the playbook install it.
    mkdir -p "$DEBS/docker"
    (cd "$DEBS/docker" && apt-get "${guest[@]}" download docker.io docker-cli)
    touch "$DEBS.done"
}

make_network() {
    local ns
    ip netns add "$CTL_NS"
    ip netns add "$BOX_NS"
    ip -n "$CTL_NS" link add eth0 type veth peer name eth0 netns "$BOX_NS"
    ip -n "$CTL_NS" addr add "$CTL_IP/24" dev eth0
    ip -n "$BOX_NS" addr add "$BOX_IP/24" dev eth0
    for ns in "$CTL_NS" "$BOX_NS"; do
        ip -n "$ns" link set lo up
        ip -n "$ns" link set eth0 up
    done
}

start_registry() {
    cat >"$STATE/registry.yml" <<CONF
version: 0.1
storage: {filesystem: {rootdirectory: $WORK/registry}}
http: {addr: "$REGISTRY"}
CONF
    on_network setsid -f "$DEBS/root/usr/bin/docker-registry" serve "$STATE/registry.yml" \
        </dev/null >"$WORK/registry.log" 2>&1
}

# SSH and the tasks that Ansible delegates to the controller enter the test network by themselves.
write_inventory() {
    echo "$BOX_IP $(cat "$BASE/etc/ssh/ssh_host_ed25519_key.pub")" >"$STATE/known_hosts"
    cat >"$STATE/ssh_config" <<CONF
Host $NAME $BOX_IP
    HostName $BOX_IP
    User ops
    IdentityFile $STATE/key
    UserKnownHostsFile $STATE/known_hosts
    ProxyCommand ip netns exec $CTL_NS socat - TCP:%h:%p,connect-timeout=3
    BatchMode yes
CONF
    printf '#!/bin/sh\nexec ip netns exec %s %s "$@"\n' "$CTL_NS" "$(command -v python3)" \
        >"$STATE/python"
    chmod +x "$STATE/python"
    cat >"$WORK/inventory.yml" <<CONF
all:
  hosts:
    localhost: {ansible_connection: local, ansible_python_interpreter: $STATE/python}
gpu_hosts:
  hosts:
    $NAME: {ansible_host: $BOX_IP, ansible_ssh_common_args: -F $STATE/ssh_config}
CONF
}

furnish() {
    local root=$1
    echo "$NAME" >"$root/etc/hostname"
    printf '127.0.0.1 localhost\n%s %s\n' "$BOX_IP" "$NAME" >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    useradd --root "$root" --create-home --shell /bin/bash ops
    install -D -m 644 "$STATE/key.pub" "$root/home/ops/.ssh/authorized_keys"
    echo 'ops ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/ops"
    # The packaged unit allows three starts a minute, and a test run is quicker than that.
    mkdir -p "$root/etc/systemd/system/docker.service.d" "$root/etc/docker"
    printf '[Unit]\nStartLimitBurst=100\n' >"$root/etc/systemd/system/docker.service.d/test.conf"
    # As a mirror, the registry answers for the images' usual names.
    echo "{\"insecure-registries\": [\"$REGISTRY\"], \"registry-mirrors\": [\"http://$REGISTRY\"]}" \
        >"$root/etc/docker/daemon.json"
    gcc -shared -fPIC -o "$root/usr/local/lib/libnvidia-ml.so.1" "$HERE/standins/nvml.c"
    install "$HERE"/standins/nvidia-{smi,container-runtime-hook} "$root/usr/bin"
}

# Runs in a private mount namespace, so its mounts vanish when it exits.
boot() {
    local root=$STATE/root dir status
    for dir in $(cgroup_dirs); do mkdir -p "$dir"; echo $$ >"$dir/cgroup.procs"; done
    mount -t overlay overlay -o "lowerdir=$BASE,upperdir=$STATE/upper,workdir=$STATE/work" "$root"
    mount -t tmpfs tmpfs /run/systemd
    furnish "$root"
    export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1      # cgroup v2 inside, as on Ubuntu 22.04+
    export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network # dockerd sets ip_forward, in its own namespace
    while :; do
        status=0
        # Docker's overlay2 cannot sit on an overlay, hence the bind mount.
        systemd-nspawn --boot --quiet --console=read-only --directory="$root" --machine="$NAME" \
            --register=no --keep-unit --resolv-conf=off --timezone=off --link-journal=no \
            --network-namespace-path="/run/netns/$BOX_NS" --bind="$STATE/docker:/var/lib/docker" \
            --capability=CAP_NET_ADMIN,CAP_IPC_LOCK --system-call-filter='@keyring bpf' &
        wait $! || status=$?
        [ "$status" = 133 ] || break # 133 means that the host asked for a reboot
    done
}

up() {
    [ "$(id -u)" = 0 ] || die "needs root, for systemd-nspawn and network namespaces"
    [ ! -e "$STATE" ] || die "already up, or left over: run down first"
    "$HERE/../vllm/setup.sh" "$CACHE/vllm" 0.19.0 0.31.0 &
    build_base
    unpack_programs
    wait $!
    mkdir -p "$STATE"/{root,upper,work,docker} /run/systemd
    ssh-keygen -q -t ed25519 -N '' -C "$NAME" -f "$STATE/key"
    make_network
    write_inventory
    start_registry
    setsid -f unshare --mount "$SELF" _boot </dev/null >"$WORK/console.log" 2>&1
    on_network python3 "$HERE/images.py" "$CACHE" "$REGISTRY"
    for _ in $(seq 240); do
        on_host sudo docker info >/dev/null 2>&1 && { echo "$NAME is up at $BOX_IP"; return; }
        sleep 0.5
    done
    die "no answer from Docker on the test host: see $WORK/console.log"
}

members() {
    local dir
    for dir in $(cgroup_dirs); do
        [ ! -d "$dir" ] || find "$dir" -name cgroup.procs -exec cat {} + 2>/dev/null || true
    done | sort -u
}

down() {
    local pid dir ns
    # Nothing on it is kept, so it need not shut down in order.
    for _ in $(seq 60); do
        [ -n "$(members)" ] || break
        for pid in $(members); do kill -KILL "$pid" 2>/dev/null || true; done
        sleep 0.5
    done
    for dir in $(cgroup_dirs); do [ ! -d "$dir" ] || find "$dir" -depth -type d -delete; done
    for ns in "$CTL_NS" "$BOX_NS"; do
        [ -e "/run/netns/$ns" ] || continue
        # The registry, and the proxies of Ansible's SSH connections.
        for pid in $(ip netns pids "$ns"); do kill "$pid" 2>/dev/null || true; done
        ip netns delete "$ns"
    done
    rm -rf --one-file-system "$STATE" "$WORK/inventory.yml"
}

case ${1:-} in
    up | down) "$1" ;;
    ssh) on_host "${@:2}" ;;
    run) on_network "${@:2}" ;;
    _boot) boot ;;
    *) die "usage: $0 up | ssh CMD | run CMD | down" ;;
esac
