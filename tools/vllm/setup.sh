#!/usr/bin/env bash
# Build one environment and the weightless model, then unpack each vLLM release beside them.
# What is already there is kept.
#
#   setup.sh FOLDER RELEASE...
set -euo pipefail

here=$(dirname "$(realpath "$0")")
work=${1:?usage: setup.sh FOLDER RELEASE...}
shift
python=$work/env/bin/python
mkdir -p "$work/vllm"
exec 9>"$work/.lock"
flock 9

if ! cmp -s "$here/requirements.txt" "$work/env/requirements.txt"; then
    "${PYTHON:-python3}" -m venv --clear "$work/env"
    "$python" -m pip install -q uv
    "$python" -m uv pip install -q -p "$python" --no-deps -r "$here/requirements.txt"
    # A CPU build of torch needs nothing more. A CUDA build imports only with its libraries.
    "$python" -m pip install -q --no-deps --no-compile torch==2.13.0
    "$python" -c 'import torch' 2>/dev/null || "$python" -m pip install -q torch==2.13.0
    cp "$here/requirements.txt" "$work/env/"
fi

if ! cmp -s "$here/build_model.py" "$work/gemma/build_model.py"; then
    "$python" "$here/build_model.py" "$work/gemma"
    cp "$here/build_model.py" "$work/gemma/"
fi

for release; do
    [ ! -d "$work/vllm/$release" ] || continue
    scratch=$(mktemp -d -p "$work")
    "$python" -m pip download -q --no-deps --only-binary :all: -d "$scratch" "vllm==$release"
    # The compiled kernels are most of the wheel, and only a real forward pass needs them.
    "$python" - "$scratch"/*.whl "$scratch/unpacked" <<'PYTHON'
import sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if not name.endswith(".so")])
PYTHON
    mv "$scratch/unpacked" "$work/vllm/$release"
    rm -r "$scratch"
done
