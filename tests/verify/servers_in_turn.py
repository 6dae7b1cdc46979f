"""Runs in vLLM's environment: for each JSON list of flags on stdin, serve until the next line."""

import json
import os
import sys

import scripted_core
from habits import with_habits
from knowledge.probe_replies import Lab

_, model, descriptor = sys.argv
scripted_core.reply_for = with_habits(scripted_core.reply_for)
lab = Lab(model)
with open(int(descriptor), "w", buffering=1) as ports:
    orders = open(os.dup(0))  # noqa: SIM115  a forked server closes sys.stdin
    while flags := orders.readline():
        with lab.serving(*json.loads(flags)):
            print(lab.port, file=ports)
            orders.readline()
