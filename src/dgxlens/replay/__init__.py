"""A stored request, sent again: is its finding still there?

    stored     an exchange in the log ▶ the request to send, or the reason not to
    changes    sets or removes one of its fields
    judging    a reply ▶ present, absent, or neither; and several of those ▶ a tally and its odds
    parts      what can be dropped from a request, so that it stays valid
    minimize   drops them, until the least request that shows the finding is left
    curl       a request as a command: its very bytes, or fit to publish
    redaction  takes credentials out of what is to be published or kept
    replaying  all of these in turn: a `ReplayRequest` ▶ a `Replay`
    pins       replays that `verify` runs at every deploy

A reply is judged and dropped. No tool that it calls is ever run.
"""
