#!/usr/bin/env bash
# Install what the test host needs of this machine. Without root or apt, its tests skip and say why.
set -euo pipefail

PACKAGES=(curl debootstrap gcc gnupg iproute2 libc6-dev openssh-client openssl procps socat
    systemd-container)

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-upgrade "${PACKAGES[@]}" >/dev/null
fi
