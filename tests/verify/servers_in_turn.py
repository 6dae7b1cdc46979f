"""Runs in vLLM's environment: for each JSON list of flags on stdin, serve until the next line."""

import json
import os
import sys

from knowledge.probe_replies import Lab

_, model, descriptor = sys.argv
lab = Lab(model)
with open(int(descriptor), "w", buffering=1) as ports:
    orders = open(os.dup(0))  # noqa: SIM115  a forked server closes sys.stdin
    while flags := orders.readline():
        with lab.serving(*json.loads(flags)):
            print(lab.port, file=ports)
            orders.readline()
