"""`dgxlens proxy`: the process that keeps relay, recorder, admin port and exporter running.

supervisor  starts the children from a `Config`, and says where all can be reached. It owns the
            listening sockets, so a child that dies costs no connection that waits to be accepted.
resources   on SIGHUP it runs its own command line again, and leaves that program the sockets,
            the lock and the children
addresses   reads HOST:PORT, the upstream and the admin port's names, and opens the sockets
files       reads flags, keys and tokens
child       starts each child; `exporting` is the one that runs `dgxlens.otlp`

A running supervisor starts the modules of the next release by name, so those names never change.
"""
