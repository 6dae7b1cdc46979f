---
# The error budget of every agent. A file of your own adds to it, or replaces "*".
# `dgxlens budget check FILE` checks one, and `dgxlens budget --help` describes every key.
format: 1
window: 30d

agents:
  "*":
    # The first occurrence raises an alert.
    never:
      - what: A tool call reaches the agent as text, and the tool never runs
        detector: tool-call-leaked
      - what: The model's thinking shows in its answer
        detector: reasoning-leaked
      - what: A control token shows in a reply
        detector: control-token-leaked
      - what: The server announces a tool call and delivers none
        detector: tool-call-lost
      - what: A model that was deployed to think does not
        detector: thinking-inactive
        severity: warning
      - what: An agent loses a tool that it always had
        detector: tool-vanished
        severity: warning
      - what: A request's own settings defeat the server's parsers
        detector: request-inconsistent
        severity: warning
      # The wire cannot show this. Have clients report a read-back, and then add
      # `detector: report:read-back`.
      - what: An agent says that it changed something, and it did not

    # As a share of each agent's exchanges. Spending it too fast raises an alert.
    tolerate:
      - what: The request fails
        detector: outcome:failed
        rate: 1%
      - what: The stream breaks off
        detector: stream-broken
        rate: 0.5%
      - what: The reply stalls
        detector: stalled
        rate: 1%
      - what: The reply is cut at the token limit
        detector: truncated
        rate: 2%
      - what: A tool call cannot be run
        detector: malformed-tool-call
        rate: 1%
      - what: The model calls a tool that it was not offered
        detector: unknown-tool
        rate: 1%
      - what: The reply ignores tool_choice
        detector: tool-choice-ignored
        rate: 1%
      - what: The reply is empty
        detector: empty-answer
        rate: 0.5%
      - what: The answer is left in the reasoning
        detector: answer-in-reasoning
        rate: 0.5%
      - what: The client cannot use the reply
        detector: unusable-reply
        rate: 0.5%
      - what: The model announces a step and stops without the call
        detector: call-announced
        rate: 2%
        severity: warning
      - what: The server rejects the request, for a cause that the client can mend
        detector: request-rejected
        rate: 2%
        severity: warning
      - what: The model repeats itself without end
        detector: token-flood
        rate: 0.1%

# Scheduled jobs. Each raises an alert when it fails, overruns or does not start.
# jobs:
#   nightly-report:
#     cron: 0 3 * * *
#     zone: Europe/Berlin
#     grace: 10m
#     longest: 1h
