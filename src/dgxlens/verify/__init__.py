"""A fixed set of probes ▶ a verdict on a server.

A **scenario** is a plain request that a real model would follow. A **probe** is one scenario, with
thinking as deployed, on or off, streamed or whole. It fails only for what the server did: what the
model would not do leaves it inconclusive, and a habit of the model is a warning.

    scenarios    what is asked
    probes       asks the server for its model, and works out the thinking settings to try
    judging      one reply ▶ pass, fail or inconclusive
    attribution  tells the server's faults from the model's
    self_check   known-bad replies, which the judging must fail before it is trusted
    tries        how often a probe is sent, and what its replies come to
    pace         the time limits, from the speed that the server shows
    trial        warms up and sends the probes; `idle_wait` gives way to real traffic
    ruling       the probes' results ▶ the verdict
    here         the same through a data folder's sidecar, with its pins and on record
    junit        verdicts ▶ JUnit XML
"""
