"""What the sidecar costs, beside other relays: `python -m bench.relay`.

A mock model server (upstream) sits behind each of the **contenders** (contenders), and one client
(load) takes the **measures** (measures) through them in turn. All of it stays on loopback.
"""
