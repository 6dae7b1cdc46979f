---
# Each case has a budget (else the shipped one), series as promtool writes them, and all alerts that
# fire at some moments, by the labels in `by`. Only cases with "burn" in their name run those rules.

a never fires on a new agent's first finding, outlasts a restart, and ends:
  by: [agent, severity]
  series:
    dgxlens_last_finding_timestamp_seconds{host="a",agent="new",kind="tool-call-lost"}: _x2 120x2 stale 120x20
    dgxlens_last_finding_info{host="a",agent="new",kind="tool-call-lost",name="new",cause="A flag.",exchange="f0-1"}: _x2 120x20
    dgxlens_last_finding_timestamp_seconds{host="a",agent="old",kind="tool-call-lost"}: -1000x20
    dgxlens_last_finding_timestamp_seconds{host="a",agent="tolerated",kind="truncated"}: "0x20"
    dgxlens_last_finding_timestamp_seconds{host="a",agent="dgxlens-verify",kind="tool-call-lost"}: "0x20"
  firing:
    1m: []
    2m: ['alertname="BudgetNeverBroken", agent="new", severity="critical"']
    5m: ['alertname="BudgetNeverBroken", agent="new", severity="critical"']
    18m: []
  messages:
    - eval_time: 2m
      alertname: BudgetNeverBroken
      exp_alerts:
        - exp_labels: {host: a, agent: new, kind: tool-call-lost, detector: tool-call-lost, budget: "*", severity: critical}
          exp_annotations:
            summary: "Never allowed, and seen for new on a: The server announces a tool call and delivers none"
            description: "Likely cause: A flag. Latest exchange, from new: dgxlens show f0-1 (or dgxlens open f0-1)"
            link: http://page/exchanges/f0-1
            runbook: dgxlens manual BudgetNeverBroken

a leak speaks for the control tokens that it brings:
  by: [agent, kind]
  series:
    dgxlens_last_finding_timestamp_seconds{agent="both",kind="tool-call-leaked"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{agent="both",kind="control-token-leaked"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{agent="alone",kind="tool-call-leaked"}: -1000x2
    dgxlens_last_finding_timestamp_seconds{agent="alone",kind="control-token-leaked"}: "0x2"
  firing:
    1m:
      - alertname="BudgetNeverBroken", agent="both", kind="tool-call-leaked"
      - alertname="BudgetNeverBroken", agent="alone", kind="control-token-leaked"

a kind that has an alert elsewhere is left to it, unless the budget asks for less:
  options: {covered: [reasoning-leaked]}
  budget: |
    agents:
      poet: {never: [{detector: reasoning-leaked, severity: warning}]}
  by: [agent, severity]
  series:
    dgxlens_last_finding_timestamp_seconds{agent="poet",kind="reasoning-leaked"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{agent="ops",kind="reasoning-leaked"}: "0x2"
    dgxlens_exchanges_total{agent="poet",model="m",outcome="wrong"}: 1x2
    dgxlens_exchanges_total{agent="ops",model="m",outcome="wrong"}: 1x2
  firing:
    1m: ['alertname="BudgetNeverBroken", agent="poet", severity="warning"']
  queries:
    - expr: dgxlens:budget_tolerates
      eval_time: 1m
      exp_samples: [{labels: 'dgxlens:budget_tolerates{agent="poet",kind="reasoning-leaked"}', value: 1}]

the closest rule wins, and names and sentences stay text:
  options: {hosts: [a.1, b]}
  budget: |
    agents:
      'c++ "x"\*':
        never: [{what: 'Says {{ .Oops }} "so"', detector: truncated}]
      'c++ "x"\quiet':
        never: [{detector: truncated, severity: ignore}]
  by: [host]
  series:
    dgxlens_last_finding_timestamp_seconds{host="a.1",agent="c++ \"x\"\\1",kind="truncated"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{host="ax1",agent="c++ \"x\"\\1",kind="truncated"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{host="b",agent="c++ \"x\"\\quiet",kind="truncated"}: "0x2"
    dgxlens_last_finding_timestamp_seconds{host="b",agent="cc \"x\"\\1",kind="truncated"}: "0x2"
  firing:
    1m: ['alertname="BudgetNeverBroken", host="a.1"']
  messages:
    - eval_time: 1m
      alertname: BudgetNeverBroken
      exp_alerts:
        - exp_labels: {host: a.1, agent: 'c++ "x"\1', kind: truncated, detector: truncated, budget: 'c++ "x"\*', severity: critical}
          exp_annotations:
            summary: 'Never allowed, and seen for c++ "x"\1 on a.1: Says {{ .Oops }} "so"'
            description: "See: dgxlens budget"
            link: http://page/log?agent=c%2B%2B+%22x%22%5C1
            runbook: dgxlens manual BudgetNeverBroken

a forbidden outcome or a failed report fires the first time:
  budget: |
    agents:
      pay: {never: [{detector: "outcome:failed"}, {detector: "report:read-back"}]}
  by: [agent, detector]
  series:
    dgxlens_last_outcome_timestamp_seconds{agent="pay",outcome="failed"}: _ 60x20
    dgxlens_last_outcome_timestamp_seconds{agent="pay",outcome="abandoned"}: "0x20"
    dgxlens_last_outcome_timestamp_seconds{agent="ops",outcome="failed"}: "0x20"
    dgxlens_last_failed_report_info{agent="pay",check="read-back",name="pay",exchange="f0-1"}: _x2 120 stale
    dgxlens_last_failed_report_info{agent="pay",check="read-back",name="pay",exchange="f0-2"}: _x3 180x20
    dgxlens_last_failed_report_info{agent="pay",check="spelling",name="pay",exchange="f0-3"}: "0x20"
  firing:
    0m: []
    1m: ['alertname="BudgetNeverBroken", agent="pay", detector="outcome:failed"']
    3m:
      - alertname="BudgetNeverBroken", agent="pay", detector="outcome:failed"
      - alertname="BudgetNeverBroken", agent="pay", detector="report:read-back"
    19m: []

a fast burn needs a high share, three bad ones and no mute, and ends with the fault:
  step: 2m
  by: [agent, detector]
  series:
    dgxlens_exchanges_total{agent="hot",model="m",outcome="ok"}: 0+10x40
    dgxlens_findings_total{agent="hot",model="m",kind="unknown-tool"}: 0+3x10 30x30
    dgxlens_exchanges_total{agent="within",model="m",outcome="ok"}: 0+200x40
    dgxlens_findings_total{agent="within",model="m",kind="unknown-tool"}: 0+1x40
    dgxlens_exchanges_total{agent="rare",model="m",outcome="wrong"}: 0 1 2x38
    dgxlens_findings_total{agent="rare",model="m",kind="unknown-tool"}: 0 1 2x38
    dgxlens_exchanges_total{agent="muted",model="m",outcome="ok"}: 0+10x40
    dgxlens_findings_total{agent="muted",model="m",kind="unknown-tool"}: 0+3x40
    dgxlens_muted_until_timestamp_seconds{agent="muted",kind="unknown-tool"}: 9999x40
  firing:
    2m: []
    20m: ['alertname="BudgetBurningFast", agent="hot", detector="unknown-tool"']
    76m: []

a slow burn warns of twice the rate, and not of half of it:
  step: 5m
  budget: |
    agents:
      "*": {tolerate: [{detector: "report:read-back", rate: 1%}]}
  by: [agent, severity]
  series:
    dgxlens_exchanges_total{agent="twice",model="m",outcome="ok"}: 0+100x10
    dgxlens_reported_outcomes_total{agent="twice",check="read-back",result="fail"}: 0+2x10
    dgxlens_exchanges_total{agent="half",model="m",outcome="ok"}: 0+400x10
    dgxlens_reported_outcomes_total{agent="half",check="read-back",result="fail"}: 0+2x10
    dgxlens_reported_outcomes_total{agent="half",check="read-back",result="pass"}: 0+398x10
  firing:
    10m: []
    45m: ['alertname="BudgetBurningSlow", agent="twice", severity="warning"']

failures burn, but not those of a planned restart:
  by: [host]
  budget: |
    agents:
      "*": {tolerate: [{detector: "outcome:failed", rate: 1%}]}
  series:
    dgxlens_exchanges_total{host="broken",server="s",agent="ops",model="m",outcome="failed"}: 0+5x8 40x32
    dgxlens_exchanges_total{host="deploy",server="s",agent="ops",model="m",outcome="failed"}: 0+5x8 40x32
    dgxlens_exchanges_total{host="deploy",server="s",agent="ops",model="m",outcome="ok"}: 0x8 5+5x32
    dgxlens_deploy_in_progress{host="deploy",server="s"}: 1x8 0x32
  firing:
    8m: ['alertname="BudgetBurningFast", host="broken"']
    25m: ['alertname="BudgetBurningFast", host="broken"']

a job is missed only if no host hears from it, unless each must:
  budget: |
    jobs:
      anywhere: {every: 1h}
      everywhere: {every: 1h, hosts: each, when_silent: warning}
      unheard: {every: 1h}
  by: [name, host, severity]
  series:
    dgxlens_heartbeat_state{host="a",name="anywhere",state="ok"}: 1x2 0x3
    dgxlens_heartbeat_state{host="a",name="anywhere",state="missed"}: 0x2 1 stale 1x2
    dgxlens_heartbeat_state{host="b",name="anywhere",state="never"}: 1x6
    dgxlens_heartbeat_state{host="a",name="everywhere",state="ok"}: 1x6
    dgxlens_heartbeat_state{host="b",name="everywhere",state="never"}: 0 1 0x4
    dgxlens_heartbeat_state{host="a",name="unheard",state="waiting"}: 1x4 0x2
    dgxlens_heartbeat_state{host="a",name="unheard",state="never"}: 0x4 1x2
  firing:
    0m: []
    1m: ['alertname="HeartbeatMissed", name="everywhere", host="b", severity="warning"']
    4m: ['alertname="HeartbeatMissed", name="anywhere", host="a", severity="critical"']
    5m:
      - alertname="HeartbeatMissed", name="anywhere", host="a", severity="critical"
      - alertname="HeartbeatMissed", name="unheard", host="a", severity="critical"

a run that fails or overruns fires, also if a good one follows between two scrapes:
  budget: "jobs: {backup: {every: 1h}, brief: {every: 5s}}"
  by: [name]
  series:
    dgxlens_heartbeat_state{name="backup",state="failed"}: 0 1x3 0x5
    dgxlens_heartbeat_state{name="backup",state="overrun"}: 0x5 1 0x3
    dgxlens_heartbeat_state{name="brief",state="ok"}: 1x9
    dgxlens_heartbeat_last_timestamp_seconds{name="brief",event="failure"}: _x3 170x6
  firing:
    0m: []
    3m: ['alertname="HeartbeatFailed", name="backup"', 'alertname="HeartbeatFailed", name="brief"']
    6m: ['alertname="HeartbeatOverrun", name="backup"']
    8m: []

a job that may fail fires only once its share is spent:
  budget: 'jobs: {sync: {every: 1h, tolerate: [{detector: "run:failed", rate: 10%}]}}'
  by: [name]
  series:
    dgxlens_heartbeat_state{name="sync",state="failed"}: 1 1 1 0
    dgxlens_budget_spent_ratio{name="sync",detector="run:failed"}: 0.5 1 1.5 1.4
  firing:
    1m: []
    2m: ['alertname="BudgetSpent", name="sync"']
    3m: []

a sidecar that cannot read the budget, or lacks a job, says so:
  budget: "jobs: {backup: {every: 1h}}"
  by: [host]
  series:
    dgxlens_budget_loaded{host="spoilt"}: 1 0x12
    dgxlens_budget_loaded{host="stale"}: 1x13
    dgxlens_budget_loaded{host="sound"}: 1x13
    dgxlens_heartbeat_state{host="sound",name="backup",state="ok"}: 1x13
  firing:
    1m: []
    11m: ['alertname="BudgetUnreadable", host="spoilt"', 'alertname="BudgetUnwatched", host="stale"']

a detector that did not run raises what its rule says:
  budget: |
    agents:
      "*":
        never:
          - {detector: tool-call-leaked, when_silent: critical}
          - {detector: truncated}
          - {detector: stalled, when_silent: ignore}
  by: [detector, severity]
  series:
    dgxlens_recording_healthy{host="a"}: 1 0 0 1x20
    dgxlens_recorder_faults_total{host="a",step="truncated"}: 0x3 1x20
    dgxlens_recorder_faults_total{host="a",step="decode"}: 0x3 1x20
    dgxlens_recorder_faults_total{host="a",step="stalled"}: 0x3 1x20
  firing:
    1m: []
    2m: ['alertname="BudgetUnwatched", detector="recorder", severity="critical"']
    4m:
      - alertname="BudgetUnwatched", detector="truncated", severity="warning"
      - alertname="BudgetUnwatched", detector="decode", severity="critical"
    22m: []

a check that nobody reports fires while there is traffic:
  budget: |
    agents:
      "*": {never: [{detector: "report:read-back", silent_after: 10m}]}
  by: [agent]
  series:
    dgxlens_exchanges_total{agent="mute",model="m",outcome="ok"}: 0+1x30
    dgxlens_exchanges_total{agent="stopped",model="m",outcome="ok"}: 0+1x30
    dgxlens_last_report_timestamp_seconds{agent="stopped",check="read-back"}: "0x30"
    dgxlens_exchanges_total{agent="faithful",model="m",outcome="ok"}: 0+1x30
    dgxlens_last_report_timestamp_seconds{agent="faithful",check="read-back"}: 0+60x30
    dgxlens_exchanges_total{agent="idle",model="m",outcome="ok"}: 7x30
  firing:
    9m: []
    12m: ['alertname="BudgetUnwatched", agent="mute"']
    21m: ['alertname="BudgetUnwatched", agent="mute"', 'alertname="BudgetUnwatched", agent="stopped"']

late first tokens burn the budget, and the alert names the leading cause:
  budget: |
    agents:
      "*": {tolerate: [{what: The first token is late, detector: "first-token:5s", rate: 5%}]}
  by: [agent]
  series:
    dgxlens_exchanges_total{host="a",agent="slow",model="m",outcome="ok"}: 0+4x20
    dgxlens_time_to_first_token_seconds_count{host="a",agent="slow",model="m"}: 0+4x20
    dgxlens_time_to_first_token_seconds_bucket{host="a",agent="slow",model="m",le="5.0"}: 0+1x20
    dgxlens_time_to_first_token_seconds_bucket{host="a",agent="slow",model="m",le="10.0"}: 0+4x20
    dgxlens_spent_seconds_total{host="a",agent="slow",model="m",phase="queue"}: 0+5x20
    dgxlens_spent_seconds_total{host="a",agent="slow",model="m",phase="cache-missed"}: 0+20x20
    dgxlens_spent_seconds_total{host="a",agent="slow",model="m",phase="decode"}: 0+50x20
    dgxlens_exchanges_total{host="a",agent="quick",model="m",outcome="ok"}: 0+4x20
    dgxlens_time_to_first_token_seconds_count{host="a",agent="quick",model="m"}: 0+4x20
    dgxlens_time_to_first_token_seconds_bucket{host="a",agent="quick",model="m",le="5.0"}: 0+4x20
    dgxlens_spent_seconds_total{host="a",agent="quick",model="m",phase="queue"}: 0+90x20
  firing:
    10m: ['alertname="BudgetBurningFast", agent="slow"']
  messages:
    - eval_time: 10m
      alertname: BudgetBurningFast
      exp_alerts:
        - exp_labels: {host: a, agent: slow, detector: "first-token:5s", budget: "*", severity: critical}
          exp_annotations:
            summary: "slow on a is quickly using up its budget: The first token is late"
            description: "first-token:5s in 75% of its exchanges, where 5% is tolerated. The leading cause is computing again what could have been cached. See: dgxlens top"
            link: http://page/log?agent=slow
            runbook: dgxlens manual BudgetBurningFast
