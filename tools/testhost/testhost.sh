#!/usr/bin/env bash
# A disposable Debian host with systemd, sshd, a real Docker engine and stand-in GPUs.
#
#   testhost.sh up         boot a fresh one, fill its registry and write $WORK/inventory.yml
#   testhost.sh ssh CMD    run CMD on it as the sudo user "ops"
#   testhost.sh run CMD    run CMD here, but on the test network
#   testhost.sh vllm V     add that release of vLLM to its registry
#   testhost.sh link N     cable it to test host N, as link0 on 10.183.0.0/24
#   testhost.sh down       power it off and discard every change
#   testhost.sh programs   only fetch Prometheus and the like, which needs no root
#
# TESTHOST=2 means a second host on the same network: testhost2, with inventory-2.yml.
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
NUMBER=${TESTHOST:-1}
suffix_of() { [ "$1" = 1 ] || echo "$1"; }
SUFFIX=$(suffix_of "$NUMBER")
NAME=testhost$SUFFIX
STATE=$WORK/state${SUFFIX:+-$SUFFIX}
INVENTORY=$WORK/inventory${SUFFIX:+-$SUFFIX}.yml
CTL_NS=dgxlens-controller CTL_IP=10.182.0.1
BOX_NS=dgxlens-$NAME BOX_IP=10.182.0.$((NUMBER + 1))
REGISTRY=$CTL_IP:18250
PACKAGES=systemd,systemd-sysv,dbus,openssh-server,sudo,python3,python3-apt,docker.io,docker-cli
PACKAGES+=,iptables,iproute2,ca-certificates,curl,procps

# Its python3 runs images.py, and Ansible's tasks on the controller.
VENV=${VIRTUAL_ENV:-$(realpath -m "$HERE/../../.venv")}
[ ! -d "$VENV" ] || PATH=$VENV/bin:$PATH

die() { echo "$NAME: $*" >&2; exit 1; }
on_network() { ip netns exec "$CTL_NS" "$@"; }
on_host() { ssh -F "$STATE/ssh_config" "$NAME" "$@"; }

# The hierarchies that systemd manages: two on a hybrid machine, one on pure v2.
cgroup_dirs() {
    findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,OPTIONS |
        awk -v name="$BOX_NS" '$2 == "cgroup2" || /name=systemd/ { print $1 "/" name }'
}

# For what the hosts share. The lock's descriptor is 8, which no daemon may keep.
in_turn() {
    local lock=$WORK/.$1.lock
    mkdir -p "$WORK"
    (flock 8; "$@") 8>"$lock"
}

debian_mirror() {
    # shellcheck disable=SC2016  # apt expands $(REPO_URI) itself
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
        die "apt knows no Debian mirror: run apt-get update"
}

build_base() {
    [ ! -e "$BASE.done" ] || return 0
    local mirror
    mirror=$(debian_mirror)
    rm -rf --one-file-system "$BASE"
    unshare --mount debootstrap --variant=minbase --include="$PACKAGES" trixie "$BASE" "$mirror" \
        >"$WORK/debootstrap.log" 2>&1 || die "debootstrap failed: see $WORK/debootstrap.log"
    touch "$BASE.done"
}

# download SUITE FOLDER PACKAGE...: whichever version that suite of Debian has today.
download() {
    local lists=$DEBS/$1 mirror
    mirror=$(debian_mirror)
    local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$lists.list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$lists" -o "Dir::Cache=$lists" -o Dir::State::status=/dev/null
        -o APT::Sandbox::User=root)
    mkdir -p "$lists/partial" "$2"
    echo "deb $mirror $1 main" >"$lists.list"
    (cd "$2" && "${apt[@]}" update && "${apt[@]}" download "${@:3}")
}

# Only Debian's unstable suite has Prometheus 3. The registry runs here, so it is this machine's.
unpack_programs() {
    [ ! -e "$DEBS/unpacked" ] || return 0
    local deb
    rm -f "$DEBS"/*.deb
    download sid "$DEBS" prometheus promtool prometheus-{alertmanager,node-exporter}
    (cd "$DEBS" && apt-get -qq -o APT::Sandbox::User=root download busybox-static docker-registry)
    for deb in "$DEBS"/*.deb; do dpkg-deb -x "$deb" "$DEBS/root"; done
    "$DEBS/root/usr/bin/prometheus" --version >/dev/null ||
        die "Debian's newest Prometheus does not run on this machine: use a newer Debian"
    # For the test that takes Docker away and has the playbook install it.
    download trixie "$DEBS/docker" docker.io docker-cli
    touch "$DEBS/unpacked"
}

switch_on() {
    ip -n "$1" addr add "$2/24" dev eth0
    ip -n "$1" link set lo up
    ip -n "$1" link set eth0 up
}

join_network() {
    if [ ! -e "/run/netns/$CTL_NS" ]; then
        ip netns add "$CTL_NS"
        # A bridge would otherwise change its address as hosts come and go.
        ip -n "$CTL_NS" link add eth0 address 02:00:0a:b6:00:01 type bridge
        switch_on "$CTL_NS" "$CTL_IP"
        start_registry
    fi
    ip netns add "$BOX_NS"
    ip -n "$CTL_NS" link add "$NAME" master eth0 up type veth peer name eth0 netns "$BOX_NS"
    ip -n "$CTL_NS" neigh flush to "$BOX_IP"
    switch_on "$BOX_NS" "$BOX_IP"
}

link_to() {
    local number
    ip -n "$BOX_NS" link add link0 type veth peer name link0 netns "dgxlens-testhost$(suffix_of "$1")"
    for number in "$NUMBER" "$1"; do
        ip -n "dgxlens-testhost$(suffix_of "$number")" addr add "10.183.0.$((number + 1))/24" dev link0
        ip -n "dgxlens-testhost$(suffix_of "$number")" link set link0 mtu 9000 up
    done
}

delete_namespace() {
    local pid
    [ -e "/run/netns/$1" ] || return 0
    for pid in $(ip netns pids "$1"); do kill "$pid" 2>/dev/null || true; done
    ip netns delete "$1"
}

leave_network() {
    ip -n "$CTL_NS" link delete "$NAME" 2>/dev/null || true
    delete_namespace "$BOX_NS"
    compgen -G '/run/netns/dgxlens-testhost*' >/dev/null || delete_namespace "$CTL_NS"
}

network() { "$1_network"; }
fill_registry() { on_network python3 "$HERE/images.py" "$CACHE" "$REGISTRY" "$@"; }

start_registry() {
    cat >"$WORK/registry.yml" <<CONF
version: 0.1
storage: {filesystem: {rootdirectory: $WORK/registry}}
http: {addr: "$REGISTRY"}
CONF
    on_network setsid -f "$DEBS/root/usr/bin/docker-registry" serve "$WORK/registry.yml" \
        </dev/null >"$WORK/registry.log" 2>&1 8>&-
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
    ServerAliveInterval 5
    ServerAliveCountMax 12
CONF
    printf '#!/bin/sh\nexec ip netns exec %s %s "$@"\n' "$CTL_NS" "$(command -v python3)" \
        >"$STATE/python"
    chmod +x "$STATE/python"
    cat >"$INVENTORY" <<CONF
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
    in_turn build_base
    in_turn unpack_programs
    wait $!
    mkdir -p "$STATE"/{root,upper,work,docker} /run/systemd
    ssh-keygen -q -t ed25519 -N '' -C "$NAME" -f "$STATE/key"
    in_turn network join
    write_inventory
    setsid -f unshare --mount "$SELF" _boot </dev/null >"$WORK/$NAME.log" 2>&1
    in_turn fill_registry
    for _ in $(seq 240); do
        on_host sudo docker info >/dev/null 2>&1 && { echo "$NAME is up at $BOX_IP"; return; }
        sleep 0.5
    done
    die "no answer from Docker on the test host: see $WORK/$NAME.log"
}

members() {
    local dir
    for dir in $(cgroup_dirs); do
        [ ! -d "$dir" ] || find "$dir" -name cgroup.procs -exec cat {} + 2>/dev/null || true
    done | sort -u
}

down() {
    local pid dir
    # Nothing on it is kept, so it need not shut down in order.
    for _ in $(seq 60); do
        [ -n "$(members)" ] || break
        for pid in $(members); do kill -KILL "$pid" 2>/dev/null || true; done
        sleep 0.5
    done
    # Ansible's shared connection would outlive the host, and hang the next one's first play.
    for pid in $(ip netns pids "$CTL_NS" 2>/dev/null); do
        ! grep -qaF "TCP:$BOX_IP:" "/proc/$pid/cmdline" 2>/dev/null || kill "$pid" || true
    done
    for dir in $(cgroup_dirs); do [ ! -d "$dir" ] || find "$dir" -depth -type d -delete; done
    in_turn network leave
    rm -rf --one-file-system "$STATE" "$INVENTORY"
}

[[ $NUMBER =~ ^[1-9][0-9]?$ ]] || die "TESTHOST must be from 1 to 99"
case ${1:-} in
    up | down) "$1" ;;
    ssh) on_host "${@:2}" ;;
    run) on_network "${@:2}" ;;
    vllm) "$HERE/../vllm/setup.sh" "$CACHE/vllm" "$2"; in_turn fill_registry "$2" ;;
    link) link_to "$2" ;;
    programs) in_turn unpack_programs ;;
    _boot) boot ;;
    *) die "usage: $0 up | ssh CMD | run CMD | vllm RELEASE | link N | down | programs" ;;
esac
