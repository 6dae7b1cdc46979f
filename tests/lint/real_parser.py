"""Run in vLLM's environment: for each line of JSON arguments, what its parser makes of them."""

import contextlib
import io
import json
import os
import sys

replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)  # vLLM logs to standard output.

import scripted_vllm  # noqa: E402

_, parser = scripted_vllm.load_vllm()
for line in sys.stdin:
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            parsed = vars(parser.parse_args(["serve", *json.loads(line)]))
    except (SystemExit, Exception):
        parsed = None
    print(json.dumps(parsed, default=str), file=replies)
