#!/usr/bin/env bash
# Install clients of versions.txt, or all of them, each into FOLDER/NAME. What is there is kept.
# Node.js is the one on PATH if that is new enough for OpenClaw, and else conda-forge's.
#
#   install.sh FOLDER [NAME...]
set -euo pipefail

versions=$(dirname "$(realpath "$0")")/versions.txt
folder=${1:?usage: install.sh FOLDER [NAME...]}
shift
mkdir -p "$folder"
folder=$(realpath "$folder")
NODE_VERSION=24.16.0

provide_node() (
    flock 9
    [ ! -x "$folder/node/bin/node" ] || exit 0
    if printf 'v%s\n%s\n' $NODE_VERSION "$(node --version 2>/dev/null)" | sort -CV; then
        mkdir -p "$folder/node/bin"
        ln -sf "$(command -v node)" "$(command -v npm)" "$folder/node/bin/"
    elif command -v micromamba >/dev/null; then
        micromamba create -qy -p "$folder/node" -c conda-forge nodejs=$NODE_VERSION
    else
        echo "The clients need Node.js $NODE_VERSION or later. Put it, or micromamba, on PATH." >&2
        exit 1
    fi
) 9>"$folder/.node.lock"

install() (
    name=$1 registry=$2 package=$3
    flock 9
    [ "$(cat "$folder/$name/.installed" 2>/dev/null)" != "$package" ] || exit 0
    rm -rf "${folder:?}/$name"
    if [ "$registry" = pypi ]; then
        "${PYTHON:-python3}" -m venv "$folder/$name"
        "$folder/$name/bin/pip" install -q --no-compile "$package"
    else
        provide_node
        PATH=$folder/node/bin:$PATH
        # Without --legacy-peer-deps, a plugin brings a second copy of its host.
        npm install --prefix "$folder/$name" --loglevel=error --no-audit --no-fund \
            --ignore-scripts --legacy-peer-deps "$package"
        if [ "$name" = openclaw ]; then
            cd "$folder/$name/node_modules/openclaw"
            node scripts/postinstall-bundled-plugins.mjs
        fi
    fi
    echo "$package" >"$folder/$name/.installed"
) 9>"$folder/.$1.lock"

for name in ${@:-$(awk '!/^#/ { print $1 }' "$versions")}; do
    read -r _ registry package < <(grep "^$name " "$versions") ||
        { echo "$versions has no client named $name." >&2; exit 2; }
    install "$name" "$registry" "$package"
done
