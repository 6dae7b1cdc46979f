"""The admin port, in a process of its own so that no query can slow the relay or the recorder.

app        the routes, and who may call them
api        /api/v1
metrics    /healthz and /metrics
local      `LocalLog`: what the API offers, over a data folder; `--data` uses it directly
remote     `RemoteLog`: the same, over the API
"""
