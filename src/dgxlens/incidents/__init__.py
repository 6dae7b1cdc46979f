"""One signal, carried from its first sight to the proof of its fix.

    book           the incidents as they are kept, and their reopening when a signal returns
    sightings      finds a signal in the log, and keeps those exchanges from retention
    opening        `open`, `note`, and incidents that are entered by hand
    closing        `close`: takes the steps that are left, and gives the verdict

The steps, each of which leaves an artefact. A person gives the third, or it is filled in.

    query          binds the signal, and chooses the requests to rerun
    correlate      its layer, and what changed just before it
    implement      the diff of the fix, as far as it can be seen
    restart        proof that the fix is live: a new process, or clients that send the new field
    rerun          the original requests again, and the verdict on them
    recovery       in place of those two, for a signal that only the agents' later traffic can judge

For readers, `report` has the lines of an artefact, the registry's figures and the post-mortem.
"""
