groups: [dgxlens-serving, dgxlens-watching]
tests:
  - name: a log that stops recording fires with its problem, and the gap that follows says no more
    input_series:
      - {series: 'dgxlens_recording_healthy{host="spark",server="default"}', values: 0x18 1x20}
      - {series: 'dgxlens_recording_problem{host="spark",server="default",problem="store-locked"}', values: 1x18 stale}
      - {series: 'dgxlens_recording_gaps_total{host="spark",server="default"}', values: 0x18 1x20}
      - {series: 'dgxlens_recording_healthy{host="restarting",server="default"}', values: 1 0x6 1x30}
    alert_rule_test:
      - {alertname: WireLogNotRecording, eval_time: 110s}
      - alertname: WireLogNotRecording
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default}
            exp_annotations:
              summary: Traffic on spark flows and is not being logged
              description: "No leak is seen meanwhile. Problem: store-locked. See why on the host: journalctl -u 'dgxlens-wirelog*' -n 100"
      - {alertname: WireLogGap, eval_time: 6m}

  - name: a failed backup fires until one succeeds, and one of two days ago does not
    # The test's clock starts at 0, so the 0 of a good backup is written as long before that.
    interval: 1h
    input_series:
      - {series: 'dgxlens_backup_failed_timestamp_seconds{host="spark",unit="dgxlens-backup"}', values: -1000 -1800000000}
      - {series: 'dgxlens_backup_failed_timestamp_seconds{host="off",unit="dgxlens-backup"}', values: -200000x1}
    alert_rule_test:
      - alertname: BackupFailed
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, unit: dgxlens-backup}
            exp_annotations:
              summary: The daily backup on spark failed
              description: "See why on the host: journalctl -u dgxlens-backup -n 50"
      - {alertname: BackupFailed, eval_time: 1h}

  - name: a damaged log fires, through a restart too, and its gap says no more
    input_series:
      - {series: 'dgxlens_damaged_stores{host="spark",server="default"}', values: 0 0 1 1 stale _x3 1x3}
      - {series: 'dgxlens_recording_gaps_total{host="spark",server="default"}', values: 0 0 1 1 stale _x3 1x3}
    alert_rule_test:
      - {alertname: WireLogDamaged, eval_time: 10s}
      - alertname: WireLogDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default}
            exp_annotations: {summary: A damaged wire log was set aside on spark}
      - {alertname: WireLogGap, eval_time: 100s}

  - name: a new gap fires, and old gaps and a log begun afresh do not
    interval: 1m
    input_series:
      - {series: 'dgxlens_recording_gaps_total{host="spark",server="default"}', values: 0 0 1x20}
      - {series: 'dgxlens_recording_gaps_total{host="old",server="default"}', values: 3x22}
      - {series: 'dgxlens_recording_gaps_total{host="afresh",server="default"}', values: 3 3 0x20}
    alert_rule_test:
      - alertname: WireLogGap
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default}
            exp_annotations: {summary: The wire log on spark has a new gap}
      - {alertname: WireLogGap, eval_time: 18m}

  - name: an exporter that stays down fires; one that restarts, or is not ours, does not
    interval: 1m
    input_series:
      - {series: 'up{job="gpu",host="spark"}', values: '0x6'}
      - {series: 'up{job="node",host="spark"}', values: 1 0 0 1x3}
      - {series: 'up{job="prometheus",host="spark"}', values: 1x6}
      - {series: 'up{job="node",instance="not-ours:9100"}', values: '0x6'}
      - {series: 'up{job="postgres",host="spark"}', values: '0x6'}
    alert_rule_test:
      - {alertname: TargetDown, eval_time: 4m}
      - alertname: TargetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: gpu, host: spark}
            exp_annotations: {summary: gpu on spark does not answer}

  - name: a server with one of its two targets fires
    interval: 1m
    input_series:
      - {series: 'up{job="vllm",host="dgx",server="default"}', values: 1x11}
      - {series: 'up{job="wirelog",host="dgx",server="default"}', values: 1x11}
      - {series: 'up{job="vllm",host="dgx",server="coder"}', values: 1x11}
      - {series: 'up{job="wirelog",host="spark",server="default"}', values: 1x11}
    alert_rule_test:
      - {alertname: TargetMissing, eval_time: 9m}
      - alertname: TargetMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: wirelog, host: dgx, server: coder}
            exp_annotations: {summary: Prometheus has no wirelog target for dgx}
          - exp_labels: {severity: warning, job: vllm, host: spark, server: default}
            exp_annotations: {summary: Prometheus has no vllm target for spark}

  - name: a Prometheus that scrapes nothing says so, and keeps the dead man's switch pressed
    input_series: []
    alert_rule_test:
      - alertname: TargetMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: wirelog}
            exp_annotations: {summary: Prometheus has no wirelog target}
      - alertname: DeadMansSwitch
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: none}
            exp_annotations: {summary: Prometheus and Alertmanager are running}

  - name: a receiver that keeps failing fires, and one slip or a failed test does not
    interval: 1m
    input_series:
      - {series: 'alertmanager_notifications_failed_total{job="alertmanager",host="spark",integration="slack",receiver_name="operator"}', values: 0+2x5}
      - {series: 'alertmanager_notifications_failed_total{job="alertmanager",host="spark",integration="email",receiver_name="operator"}', values: 0 1x4}
      - {series: 'alertmanager_notifications_failed_total{job="alertmanager",host="spark",integration="webhook",receiver_name="test-webhook"}', values: 0+2x5}
    alert_rule_test:
      - {alertname: MessagesNotDelivered, eval_time: 0s}
      - alertname: MessagesNotDelivered
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, integration: slack}
            exp_annotations: {summary: Alertmanager on spark cannot deliver by slack}

  - name: remote write that stands still fires, and one that keeps up does not
    interval: 1m
    input_series:
      - {series: 'prometheus_remote_storage_queue_highest_sent_timestamp_seconds{job="prometheus",host="spark",remote_name="mimir"}', values: '0x16'}
      - {series: 'prometheus_remote_storage_queue_highest_sent_timestamp_seconds{job="prometheus",host="spark",remote_name="thanos"}', values: 0+60x16}
    alert_rule_test:
      - {alertname: RemoteWriteBehind, eval_time: 14m}
      - alertname: RemoteWriteBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, remote_name: mimir}
            exp_annotations: {summary: Metrics from spark do not reach the remote write target mimir}

  - name: a part of the sidecar that stays silent fires, and one bad scrape does not
    interval: 1m
    input_series:
      - {series: 'dgxlens_metrics_source_failed{host="spark",server="default",source="heartbeats"}', values: 1x6}
      - {series: 'dgxlens_metrics_source_failed{host="spark",server="default",source="verify"}', values: 0 1 0x4}
    alert_rule_test:
      - {alertname: SidecarMetricsMissing, eval_time: 4m}
      - alertname: SidecarMetricsMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default, source: heartbeats}
            exp_annotations: {summary: The sidecar on spark gives no metrics of heartbeats}

  - name: rules that keep failing or do not load fire; one failure, or a rule of someone else's, does not
    interval: 1m
    input_series:
      - {series: 'prometheus_rule_evaluation_failures_total{host="failing",rule_group="a.yml;dgxlens-host"}', values: 0+6x13}
      - {series: 'prometheus_rule_evaluation_failures_total{host="once",rule_group="a.yml;dgxlens-host"}', values: 0 1x12}
      - {series: 'prometheus_rule_evaluation_failures_total{host="theirs",rule_group="b.yml;postgres"}', values: 0+6x13}
      - {series: 'prometheus_config_last_reload_successful{job="prometheus",host="stale"}', values: '0x13'}
      - {series: 'prometheus_config_last_reload_successful{job="prometheus",host="once"}', values: 1x13}
    alert_rule_test:
      - {alertname: RulesNotRunning, eval_time: 9m}
      - alertname: RulesNotRunning
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, host: failing}
            exp_annotations: {summary: Prometheus on failing cannot load or evaluate some of its rules}
          - exp_labels: {severity: warning, host: stale}
            exp_annotations: {summary: Prometheus on stale cannot load or evaluate some of its rules}

  - name: a trace receiver that stays away fires, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'dgxlens_otlp_healthy{host="spark",server="default"}', values: '0x16'}
      - {series: 'dgxlens_otlp_healthy{host="dgx",server="default"}', values: 0x5 1x10}
    alert_rule_test:
      - {alertname: TracesNotExported, eval_time: 14m}
      - alertname: TracesNotExported
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, host: spark, server: default}
            exp_annotations: {summary: Traces from spark do not reach their receiver}
