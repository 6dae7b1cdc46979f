groups: [dgxlens-replies]
tests:
  - name: the very first leak fires at once, with its agent, cause, exchange and page
    input_series:
      - series: dgxlens_last_finding_timestamp_seconds{job="wirelog",host="spark",server="default",agent="butler",kind="tool-call-leaked"}
        values: _x6 55x120
      - series: dgxlens_last_finding_info{job="wirelog",host="spark",server="default",agent="butler",name="butler",kind="tool-call-leaked",cause="The parser waits.",rule="gated",exchange="e1"}
        values: _x6 55x120
      - series: dgxlens_page_info{host="spark",server="default",url="http://spark:8002"}
        values: 1x130
      - series: dgxlens_page_info{host="spark",server="coder",url="http://spark:8012"}
        values: 1x130
    alert_rule_test:
      - {alertname: LeakOnTheWire, eval_time: 50s}
      - alertname: LeakOnTheWire
        eval_time: 60s
        exp_alerts:
          - exp_labels: &butler {severity: critical, job: wirelog, host: spark, server: default, agent: butler, kind: tool-call-leaked, cause: The parser waits.}
            exp_annotations:
              summary: tool-call-leaked in a reply to butler on spark
              description: "Likely cause: The parser waits. (lint rule gated) Latest exchange, from butler: dgxlens show e1 (or dgxlens open e1)"
              link: http://spark:8002/exchanges/e1
      - {alertname: LeakOnTheWire, eval_time: 16m}

  - name: a run of leaks, with a restart of the sidecar in it, is one alert that names the latest
    input_series:
      - series: dgxlens_last_finding_info{job="wirelog",host="spark",server="default",agent="butler",name="butler",kind="tool-call-leaked",cause="The parser waits.",exchange="e1"}
        values: 0x2 stale
      - series: dgxlens_last_finding_info{job="wirelog",host="spark",server="default",agent="butler",name="butler",kind="tool-call-leaked",cause="The parser waits.",exchange="e2"}
        values: _x3 25x2 stale _x11 25x5
    alert_rule_test:
      - alertname: LeakOnTheWire
        eval_time: 2m
        exp_alerts:
          - exp_labels: *butler
            exp_annotations:
              summary: tool-call-leaked in a reply to butler on spark
              description: "Likely cause: The parser waits. Latest exchange, from butler: dgxlens show e2 (or dgxlens open e2)"
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="LeakOnTheWire"}[195s]) == bool 20
        eval_time: 190s
        exp_samples:
          - labels: '{alertname="LeakOnTheWire",alertstate="firing",severity="critical",job="wirelog",host="spark",server="default",agent="butler",kind="tool-call-leaked",cause="The parser waits."}'
            value: 1

  - name: a sidecar too old to name the cause still raises it, and other findings do not
    input_series:
      - series: dgxlens_last_finding_timestamp_seconds{host="spark",agent="butler",kind="reasoning-leaked"}
        values: '0x9'
      - series: dgxlens_last_finding_timestamp_seconds{host="spark",agent="butler",kind="truncated"}
        values: '0x9'
    alert_rule_test:
      - alertname: LeakOnTheWire
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host: spark, agent: butler, kind: reasoning-leaked}
            exp_annotations:
              summary: reasoning-leaked in a reply to butler on spark
              description: "See it, with its cause: dgxlens log --since 1h --finding reasoning-leaked"
      - {alertname: AgentStuck, eval_time: 1m}

  - name: a name that looks like PromQL or a template stays text
    input_series:
      - series: 'dgxlens_last_finding_info{host="spark",server="default",agent="a\"} or {{ x }}\\",name="n",kind="tool-call-leaked",cause="c",exchange="e 1"}'
        values: '0x9'
      - series: dgxlens_page_info{host="spark",server="default",url="http://spark:8002"}
        values: 1x9
    alert_rule_test:
      - alertname: LeakOnTheWire
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, host: spark, server: default, agent: 'a"} or {{ x }}\', kind: tool-call-leaked, cause: c}
            exp_annotations:
              summary: 'tool-call-leaked in a reply to a"} or {{ x }}\ on spark'
              description: "Likely cause: c Latest exchange, from n: dgxlens show e 1 (or dgxlens open e 1)"
              link: http://spark:8002/exchanges/e+1

  - name: a mute ends it at the next scrape and holds while the sidecar is away, and so does a budget that tolerates it
    input_series:
      - series: dgxlens_last_finding_timestamp_seconds{host="spark",server="default",agent="butler",kind="tool-call-leaked"}
        values: 0x2 stale
      - series: dgxlens_muted_until_timestamp_seconds{host="spark",server="default",agent="butler",kind="tool-call-leaked"}
        values: _x3 9000x2 stale
      - series: up{job="wirelog",host="spark",server="default"}
        values: 1x5 0x9
      - series: dgxlens_last_finding_timestamp_seconds{host="spark",server="default",agent="poet",kind="reasoning-leaked"}
        values: '0x15'
      - series: dgxlens:budget_tolerates{host="spark",server="default",agent="poet",kind="reasoning-leaked"}
        values: 1x15
    alert_rule_test:
      - {alertname: LeakOnTheWire, eval_time: 30s}
      - {alertname: LeakOnTheWire, eval_time: 2m}

  - name: a stuck agent is named, with the way to its conversation
    input_series:
      - series: dgxlens_last_finding_timestamp_seconds{host="spark",server="default",agent="a & b",kind="stuck"}
        values: '0x100'
      - series: dgxlens_last_finding_info{host="spark",server="default",agent="a & b",kind="stuck",exchange="e7"}
        values: '0x100'
      - series: dgxlens_page_info{host="spark",server="default",url="http://spark:8002"}
        values: 1x100
    alert_rule_test:
      - alertname: AgentStuck
        eval_time: 10s
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default, agent: a & b, kind: stuck}
            exp_annotations:
              summary: a & b on spark is going in circles
              description: "A conversation keeps to one theme and finds nothing new. Follow it: dgxlens trace e7"
              link: http://spark:8002/log?finding=stuck&agent=a+%26+b
      - {alertname: AgentStuck, eval_time: 15m10s}

  - name: a failed verify fires, but not within a rollout that takes itself back
    input_series:
      - series: dgxlens_verify_result{host="spark",server="default",result="fail"}
        values: 1x20
      - series: dgxlens_verify_probe_failed{host="spark",server="default",probe="after-tool/off/stream"}
        values: 1x20
      - series: dgxlens_verify_probe_failed{host="spark",server="default",probe="a-probe-that-passed"}
        values: '0x20'
      - series: dgxlens_verify_result{host="spark",server="coder",result="fail"}
        values: 1x12 0x8
      - series: dgxlens_deploy_in_progress{host="spark",server="coder"}
        values: 1x12 0x8
      - series: dgxlens_verify_result{host="dgx",server="default",result="inconclusive"}
        values: 1x20
    alert_rule_test:
      - {alertname: VerifyFailed, eval_time: 10s}
      - alertname: VerifyFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, host: spark, server: default}
            exp_annotations:
              summary: vLLM on spark failed its verify
              description: "Agents are likely to get wrong answers. Probes that failed: 1, such as after-tool/off/stream. See the evidence: dgxlens status"

  - name: verify is overdue when it has stopped passing or has never run, and not when it passes, is not yet due or has no timer
    interval: 1m
    input_series:
      - {series: 'dgxlens_verify_interval_seconds{host="stopped",server="default"}', values: 120x40}
      - {series: 'dgxlens_verify_last_pass_timestamp_seconds{host="stopped",server="default"}', values: '0x40'}
      - {series: 'dgxlens_verify_interval_seconds{host="never",server="default"}', values: 120x40}
      - {series: 'dgxlens_verify_interval_seconds{host="not-due-yet",server="default"}', values: 3600x40}
      - {series: 'dgxlens_verify_interval_seconds{host="well",server="default"}', values: 120x40}
      - {series: 'dgxlens_verify_last_pass_timestamp_seconds{host="well",server="default"}', values: 0+60x40}
      - {series: 'dgxlens_verify_last_pass_timestamp_seconds{host="no-timer",server="default"}', values: '0x40'}
      - {series: 'dgxlens_verify_interval_seconds{host="failing",server="default"}', values: 120x40}
      - {series: 'dgxlens_verify_result{host="failing",server="default",result="fail"}', values: 1x40}
    alert_rule_test:
      - {alertname: VerifyOverdue, eval_time: 29m}
      - alertname: VerifyOverdue
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, host: stopped, server: default}
            exp_annotations: {summary: vLLM on stopped has not passed a verify for two intervals}
          - exp_labels: {severity: warning, host: never, server: default}
            exp_annotations: {summary: vLLM on never has not passed a verify for two intervals}

  - name: a pause by the budget is an alert, and one by an operator is none
    input_series:
      - series: dgxlens_pauses{host="spark",server="default",by="budget"}
        values: 0x6 1x30
      - series: dgxlens_pauses{host="spark",server="default",by="operator"}
        values: 1x40
      - series: dgxlens_page_info{host="spark",server="default",url="http://spark:8002"}
        values: 1x40
    alert_rule_test:
      - {alertname: AgentPaused, eval_time: 50s}
      - alertname: AgentPaused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default}
            exp_annotations:
              summary: The budget has paused an agent or a conversation on spark
              link: http://spark:8002/pauses

  - name: a retired key is one alert for its client, which names its agents and ends with the refusals
    input_series:
      - series: dgxlens_locked_out_timestamp_seconds{job="wirelog",host="spark",server="default",client="laptop",agent="butler"}
        values: _x6 55x120
      - series: dgxlens_locked_out_timestamp_seconds{job="wirelog",host="spark",server="default",client="laptop",agent="baker"}
        values: _x6 55x120
      - series: dgxlens_page_info{host="spark",server="default",url="http://spark:8002"}
        values: 1x130
    alert_rule_test:
      - {alertname: AgentLockedOut, eval_time: 50s}
      - alertname: AgentLockedOut
        eval_time: 60s
        exp_alerts:
          - exp_labels: {severity: critical, host: spark, server: default, client: laptop}
            exp_annotations:
              summary: A retired or mistyped key of laptop is being refused on spark
              description: "Give the right key to the agents that last used it: baker; butler; see the refusals: dgxlens log --since 1h --outcome refused"
              link: http://spark:8002/log?outcome=refused
      - {alertname: AgentLockedOut, eval_time: 18m}

  - name: it ends when the agent comes back with the new key, and strangers' refusals raise none
    input_series:
      - series: dgxlens_locked_out_timestamp_seconds{host="spark",server="default",client="laptop",agent="butler"}
        values: 0+10x5 stale
      - series: dgxlens_exchanges_total{host="spark",server="default",agent="",outcome="refused"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: AgentLockedOut, eval_time: 3m}
