# Are the agents getting good answers?
name: dgxlens-replies
interval: 5s
rules:
  # A mute must outlast a restart of the sidecar, as the findings below do.
  - record: dgxlens:muted
    meaning: When each mute ends, also while its sidecar is down.
    expr: |
      dgxlens_muted_until_timestamp_seconds
      or (
        last_over_time(dgxlens_muted_until_timestamp_seconds[15m])
        and on (host, server) up{job="wirelog"} == 0
      )

  # Timestamps, because increase() cannot see the first step of a counter that is new. The
  # exchange stays out of the labels: each one would be a new alert, and so a new message.
  - alert: LeakOnTheWire
    expr: |
      time() - (
        max without (exchange, name, rule) (
          last_over_time(dgxlens_last_finding_info{kind=~"(tool-call|reasoning|control-token)-leaked"}[15m])
        )
        or on (host, server, agent, kind)
        last_over_time(dgxlens_last_finding_timestamp_seconds{kind=~"(tool-call|reasoning|control-token)-leaked"}[15m])
      ) < 900
      unless on (host, server, agent, kind) (dgxlens:muted or dgxlens:budget_tolerates)
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.kind }} in a reply to {{ $labels.agent }} on {{ $labels.host }}"
      description: >-
        {{ with printf "topk(1, last_over_time(dgxlens_last_finding_info{host=%q,server=%q,agent=%q,kind=%q,cause=%q}[15m]))"
        $labels.host $labels.server $labels.agent $labels.kind $labels.cause | query }}{{ with first . -}}
        Likely cause: {{ .Labels.cause }}{{ with .Labels.rule }} (lint rule {{ . }}){{ end }}
        Latest exchange, from {{ .Labels.name }}: dgxlens show {{ .Labels.exchange }} (or dgxlens open {{ .Labels.exchange }})
        {{- end }}{{ else -}}
        See it, with its cause: dgxlens log --since 1h --finding {{ $labels.kind }}
        {{- end }}
      link: >-
        {{ with printf "topk(1, last_over_time(dgxlens_last_finding_info{host=%q,server=%q,agent=%q,kind=%q,cause=%q}[15m]))"
        $labels.host $labels.server $labels.agent $labels.kind $labels.cause | query -}}
        /exchanges/{{ . | first | label "exchange" | urlquery }}
        {{- else }}/log?finding={{ $labels.kind | urlquery }}{{ end }}
    runbook:
      when: >-
        A tool call, thinking or a control token reached an agent as text in the last 15 minutes.
        One reply is enough. When the alert ends, that means only that no leak was seen for 15
        minutes.
      do: >-
        Run `dgxlens show ID` with the exchange that the message names, to see the evidence and the
        fix. If a deploy came just before, run `dgxlens rollback`. To prove that your fix works,
        begin with `dgxlens incident open ID`.

  - alert: AgentStuck
    expr: |
      time() - last_over_time(dgxlens_last_finding_timestamp_seconds{kind="stuck"}[15m]) < 900
      unless on (host, server, agent, kind) dgxlens:muted
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.agent }} on {{ $labels.host }} is going in circles"
      description: >-
        A conversation keeps to one theme and finds nothing new.
        {{ with printf "topk(1, last_over_time(dgxlens_last_finding_info{host=%q,server=%q,agent=%q,kind='stuck'}[15m]))"
        $labels.host $labels.server $labels.agent | query -}}
        Follow it: dgxlens trace {{ . | first | label "exchange" }}
        {{- else }}Find it: dgxlens log --since 1h --finding stuck{{ end }}
      link: /log?finding=stuck&agent={{ $labels.agent | urlquery }}
    runbook:
      when: >-
        In the last 15 minutes a conversation had the finding [stuck](findings.md#stuck): it keeps
        to one theme and finds nothing new.
      do: >-
        `dgxlens trace ID` shows where it began. Look first for a tool that keeps giving the same
        error, such as an expired login. To stop the run, use `dgxlens pause`.

  - alert: AgentPaused
    expr: max by (host, server) (dgxlens_pauses{by="budget"}) > 0
    keep_firing_for: 1m
    labels: {severity: warning}
    annotations:
      summary: "The budget has paused an agent or a conversation on {{ $labels.host }}"
      description: "Its requests are refused. See whose and why: dgxlens pause"
      link: /pauses
    runbook:
      when: >-
        The error budget has paused an agent or a conversation, whose requests are now refused.
      do: >-
        `dgxlens pause` lists who is paused and why. Mend the cause, and then run `dgxlens resume`.

  # Only a key that once passed has this series, so no stranger can raise it.
  - alert: AgentLockedOut
    expr: time() - max by (host, server, client) (dgxlens_locked_out_timestamp_seconds) < 900
    keep_firing_for: 1m
    labels: {severity: critical}
    annotations:
      summary: "A retired or mistyped key of {{ $labels.client }} is being refused on {{ $labels.host }}"
      description: >-
        Give the right key to the agents that last used it:
        {{ range printf "last_over_time(dgxlens_locked_out_timestamp_seconds{host=%q,server=%q,client=%q}[2m])"
        $labels.host $labels.server $labels.client | query | sortByLabel "agent" }}{{ .Labels.agent }}; {{ end -}}
        see the refusals: dgxlens log --since 1h --outcome refused
      link: /log?outcome=refused
    runbook:
      when: >-
        In the last 15 minutes the sidecar refused an API key that used to pass, or one that is a
        slip away from a real key. A stranger's key raises nothing, and nor does one that was last
        used before a restore or by a client that is not recorded.
      do: >-
        Give the right key to the agents that the message names. A deploy leaves it in the client
        settings that it writes. The alert ends once they have come back with it.

  # A rollout that fails its verify takes itself back, and tells whoever ran it.
  - alert: VerifyFailed
    expr: |
      max by (host, server) (dgxlens_verify_result{result="fail"}) == 1
      unless on (host, server) dgxlens_deploy_in_progress == 1
    for: 20s
    keep_firing_for: 1m
    labels: {severity: critical}
    annotations:
      summary: "vLLM on {{ $labels.host }} failed its verify"
      description: >-
        Agents are likely to get wrong answers.
        {{ with printf "dgxlens_verify_probe_failed{host=%q,server=%q} == 1" $labels.host $labels.server
        | query }}Probes that failed: {{ len . }}, such as {{ . | sortByLabel "probe" | first | label "probe" }}. {{ end -}}
        See the evidence: dgxlens status
    runbook:
      when: >-
        The latest run of `dgxlens verify` failed, and no deploy is under way.
      do: >-
        `dgxlens status` shows the probes that failed, their cause, and anything that has changed
        since the deploy. Deploy again to undo such a change, or run `dgxlens rollback`.

  # A new timer, or one that was off, first runs an interval later.
  - record: dgxlens:verify_scheduled:timestamp
    meaning: Since when a server has had a verify timer.
    expr: |
      last_over_time(dgxlens:verify_scheduled:timestamp[15m])
      and on (host, server) last_over_time(dgxlens_verify_interval_seconds[15m])
      or max by (host, server) (dgxlens_verify_interval_seconds) * 0 + time()

  # Counted from the last pass: runs that are put off or prove nothing are no check.
  - alert: VerifyOverdue
    expr: |
      max by (host, server) (dgxlens_verify_interval_seconds) > 0
      unless on (host, server) (
        time() - dgxlens_verify_last_pass_timestamp_seconds < 2 * dgxlens_verify_interval_seconds
        or time() - dgxlens:verify_scheduled:timestamp < on (host, server) 2 * dgxlens_verify_interval_seconds
        or dgxlens_verify_result{result="fail"} == 1
        or up{job="vllm"} == 0
      )
    for: 30m
    keep_firing_for: 1m
    labels: {severity: warning}
    annotations:
      summary: "vLLM on {{ $labels.host }} has not passed a verify for two intervals"
      description: "A fault could go unseen until an agent meets it. Run one: dgxlens verify"
    runbook:
      when: >-
        No verify has passed for two of its intervals and 30 minutes. A run that gave way to real
        traffic or proved nothing does not count.
      do: >-
        Read `journalctl -u 'dgxlens-verify*'`, and run `dgxlens verify`.
