# Would we know? Silence is health only while the log, the scrapes and the messages all work.
name: dgxlens-watching
interval: 10s
rules:
  - alert: WireLogNotRecording
    expr: dgxlens_recording_healthy == 0
    for: 2m
    keep_firing_for: 1m
    labels: {severity: warning}
    annotations:
      summary: "Traffic on {{ $labels.host }} flows and is not being logged"
      description: >-
        No leak is seen meanwhile.
        {{ range printf "dgxlens_recording_problem{host=%q,server=%q}" $labels.host $labels.server
        | query }}Problem: {{ .Labels.problem }}. {{ end -}}
        See why on the host: journalctl -u 'dgxlens-wirelog*' -n 100
    runbook:
      when: >-
        For two minutes traffic has not reached the log, so no leak can be seen.
      do: >-
        The message names the problem, and [the table of problems](metrics.md#problems) says what it
        means. Once it is mended, the recorder catches up by itself with whatever the spool holds.

  - alert: WireLogDamaged
    expr: last_over_time(dgxlens_damaged_stores[5m]) > 0
    labels: {severity: warning}
    annotations:
      summary: "A damaged wire log was set aside on {{ $labels.host }}"
      description: "Recording goes on in a new one. See on the host: journalctl -u 'dgxlens-wirelog*'"
    runbook:
      when: >-
        The sidecar found its store damaged, set it aside in `/var/lib/dgxlens/wirelog*`, and began
        a new one.
      do: >-
        Check the disk. The alert ends when you move or delete the damaged file.

  # A gap is counted when it ends. If its cause had an alert of its own, all has been said.
  - alert: WireLogGap
    expr: |
      max by (host, server) (
        dgxlens_recording_gaps_total - min_over_time(dgxlens_recording_gaps_total[15m])
      ) > 0
      unless on (host, server) (
        max_over_time(ALERTS{alertname=~"WireLogNotRecording|SidecarDown", alertstate="firing"}[20m])
        or delta(dgxlens_damaged_stores[20m]) > 0
      )
      unless on (host) max_over_time(ALERTS{alertname=~"HostDown|DiskAlmostFull", alertstate="firing"}[20m])
    keep_firing_for: 1m
    labels: {severity: warning}
    annotations:
      summary: "The wire log on {{ $labels.host }} has a new gap"
      description: "What passed in it was not judged. See when and why: dgxlens log --since 1h --limit 1"
    runbook:
      when: >-
        In the last 15 minutes the log got a gap from a failure that had no alert of its own. What
        passed during the gap was not judged.
      do: >-
        `dgxlens log --since 1h --limit 1` says when it was and why.

  # It ends with the next good backup, or a day after backups were turned off.
  - alert: BackupFailed
    expr: time() - max by (host, unit) (dgxlens_backup_failed_timestamp_seconds) < 26 * 3600
    labels: {severity: warning}
    annotations:
      summary: "The daily backup on {{ $labels.host }} failed"
      description: "See why on the host: journalctl -u {{ $labels.unit }} -n 50"
    runbook:
      when: >-
        The latest daily backup failed, most often because its folder is full or cannot be written.
      do: >-
        Read the journal of the unit that the message names. Mend the cause, and start that unit
        again with `systemctl start`.

  - alert: TargetDown
    expr: |
      up{job=~"vllm|wirelog|node|gpu|prometheus|alertmanager", host!=""} == 0
      unless (up{job="vllm"} and on (host, server) dgxlens:vllm_restarting)
      unless on (host) dgxlens:host_unreachable
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.job }} on {{ $labels.host }} does not answer"
      description: "The alerts that read it are blind. See why on the host: systemctl status 'dgxlens-*'"
    runbook:
      when: >-
        Prometheus has failed to scrape a target for five minutes, so the alerts that read it cannot
        fire.
      do: >-
        Look at `systemctl status 'dgxlens-*'`. Prometheus's `/targets` page has the error.

  # A target that is not in Prometheus's config is never down.
  - alert: TargetMissing
    expr: |
      absent(up{job="wirelog"})
      or label_replace(
        group by (host, server) (up{job="vllm", host!=""} unless on (host, server) up{job="wirelog"}),
        "job", "wirelog", "", ""
      )
      or label_replace(
        group by (host, server) (up{job="wirelog"} unless on (host, server) up{job="vllm"}),
        "job", "vllm", "", ""
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Prometheus has no {{ $labels.job }} target{{ with $labels.host }} for {{ . }}{{ end }}"
      description: The alerts that read it can never fire. Deploy again, without --limit.
    runbook:
      when: >-
        For ten minutes Prometheus has had no sidecar to scrape, or has had a vLLM without its
        sidecar or a sidecar without its vLLM.
      do: >-
        Deploy again without `--limit`. If you run your own Prometheus, load the scrape config that
        the deploy wrote for it.

  - alert: SidecarMetricsMissing
    expr: max by (host, server, source) (dgxlens_metrics_source_failed) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The sidecar on {{ $labels.host }} gives no metrics of {{ $labels.source }}"
      description: >-
        The alerts that read them are blind.
        See why on the host: journalctl -u 'dgxlens-wirelog*' -g 'metrics of'
    runbook:
      when: >-
        For five minutes one part of the sidecar, such as heartbeats or verify, has given no
        metrics.
      do: >-
        The reason is in `journalctl -u 'dgxlens-wirelog*' -g 'metrics of'`.

  - alert: RulesNotRunning
    expr: |
      group by (host) (
        increase(prometheus_rule_evaluation_failures_total{rule_group=~".*;dgxlens-.*", host!=""}[5m]) > 0
        or prometheus_config_last_reload_successful{job="prometheus", host!=""} == 0
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Prometheus on {{ $labels.host }} cannot load or evaluate some of its rules"
      description: "Their alerts cannot fire. See why on the host: journalctl -u dgxlens-prometheus -n 100"
    runbook:
      when: >-
        For ten minutes some rules have failed, or Prometheus has refused a new config.
      do: >-
        Prometheus's journal names them. Deploy again to undo edits by hand. If you run your own
        Prometheus, look for a host that is scraped twice.

  # `dgxlens alert test` reports its own failures.
  - alert: MessagesNotDelivered
    expr: |
      sum by (host, integration) (
        increase(alertmanager_notifications_failed_total{job="alertmanager", host!="", receiver_name!~"test-.*"}[15m])
      ) > 2
    labels: {severity: warning}
    annotations:
      summary: "Alertmanager on {{ $labels.host }} cannot deliver by {{ $labels.integration }}"
      description: "Find the receiver: dgxlens alert test"
    runbook:
      when: >-
        Alertmanager gave up on three or more messages to one kind of receiver within 15 minutes.
        Only a receiver that still works can tell you this.
      do: >-
        `dgxlens alert test` names the receiver that fails, and says why.

  - alert: RemoteWriteBehind
    expr: |
      max by (host, remote_name) (
        prometheus_remote_storage_queue_highest_sent_timestamp_seconds{job="prometheus", host!=""}
      ) < time() - 300
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Metrics from {{ $labels.host }} do not reach the remote write target {{ $labels.remote_name }}"
      description: >-
        What is older than about two hours will never be sent.
        See why on the host: journalctl -u dgxlens-prometheus -n 100
    runbook:
      when: >-
        Nothing has reached a remote write target for 15 minutes. The host's own metrics and alerts
        are not affected.
      do: >-
        Prometheus's journal has the error. It keeps trying for about two hours, and what is older
        is never sent.

  - alert: TracesNotExported
    expr: max by (host, server) (dgxlens_otlp_healthy) == 0
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Traces from {{ $labels.host }} do not reach their receiver"
      description: >-
        They wait in the wire log for as long as it keeps them.
        See why on the host: journalctl -u 'dgxlens-wirelog*' -n 100
    runbook:
      when: >-
        The OTLP receiver has taken no traces for 15 minutes.
      do: >-
        The sidecar's journal has the error. Once it is mended, the sidecar sends all that is still
        in the log.

  - alert: DeadMansSwitch
    expr: vector(1)
    # The first evaluation may come before Alertmanager is found, and is sent again only in a minute.
    for: 5s
    labels: {severity: none}
    annotations:
      summary: Prometheus and Alertmanager are running
      description: This always fires. A service outside raises the alarm when it stops coming.
    runbook:
      when: >-
        It always fires, and `alertmanager_dead_mans_url` gets a POST for it each minute.
      do: >-
        When the service behind that URL raises its alarm, the host, its network, Prometheus or
        Alertmanager has stopped. Begin with `dgxlens status`.
