# Does the server answer at all?
name: dgxlens-serving
interval: 5s
rules:
  - record: dgxlens:vllm_planned_start:timestamp
    meaning: When a vLLM that may still be loading was started on purpose.
    expr: |
      max by (host, server) (
        # The host booted.
        label_replace(
          up{job="vllm"} * 0 + on (host) group_left () max by (host) (last_over_time(node_boot_time_seconds[1h]))
          > time() - 50 * 60,
          "why", "boot", "", ""
        )
        # The host's own Prometheus started, and may not have learnt of a boot yet.
        or label_replace(
          up{job="vllm"} * 0 + on (host) group_left () max by (host) (process_start_time_seconds{job="prometheus"})
          > time() - 90,
          "why", "prometheus", "", ""
        )
        # `systemctl restart`: a stop that was asked for, and then a start.
        or label_replace(label_replace(
          dgxlens_container_last_start_timestamp_seconds{container=~"dgxlens-vllm(-.+)?"}
          >= on (host, container) dgxlens_container_last_exit_timestamp_seconds{cause="stopped"}
          > time() - 50 * 60,
          "server", "default", "", ""), "server", "$1", "container", "dgxlens-vllm-(.+)"
        )
      )

  # The grace ends with vLLM's first answer: a crash after that is no longer part of the start.
  - record: dgxlens:vllm_restarting
    meaning: 1 while a vLLM is being restarted on purpose.
    expr: |
      group by (host, server) (
        last_over_time(dgxlens_deploy_in_progress[1m]) == 1
        or (
          dgxlens:vllm_planned_start:timestamp
          unless dgxlens:vllm_planned_start:timestamp < max by (host, server) (
            max_over_time((timestamp(up{job="vllm"}) and up{job="vllm"} == 1)[1h:10s])
          )
          and on (host, server) up{job="vllm"} == 0
        )
      )

  - record: dgxlens:host_unreachable
    meaning: It is there while no scrape of a host succeeds.
    expr: max by (host) (up{job=~"vllm|wirelog|node|gpu|prometheus|alertmanager", host!=""}) == 0

  - alert: PlannedRestart
    expr: dgxlens:vllm_restarting
    labels: {severity: none}
    annotations:
      summary: "vLLM on {{ $labels.host }} is being restarted on purpose"
      description: This goes to no one. It holds back the alerts that a restart would cause.
    runbook:
      when: >-
        vLLM is being restarted on purpose. In a deploy or a rollback this lasts from the drain to
        the verdict. After a boot or a `systemctl restart` it lasts until vLLM first answers, for 50
        minutes at most. A crash is not planned, and nor is a stop that no start follows.
      do: >-
        Nothing. It is there to hold back the alerts that a restart would cause.

  # Scrapes are 10 s apart and in no order, so `for` lets the sidecar's side of the story arrive.
  - alert: VllmDown
    expr: |
      max by (host, server) (up{job="vllm", host!=""}) == 0
      unless on (host, server) (dgxlens:vllm_restarting or min_over_time(up{job="wirelog"}[30s]) == 0)
    for: 20s
    keep_firing_for: 1m
    labels: {severity: critical}
    annotations:
      summary: "vLLM on {{ $labels.host }} does not answer"
      description: >-
        Every request fails, and no restart is planned.
        See why on the host: journalctl -u 'dgxlens-vllm*' -n 100
    runbook:
      when: >-
        vLLM has not answered for 20 seconds, and no restart is planned.
      do: >-
        Read `journalctl -u 'dgxlens-vllm*' -n 100`, and `journalctl -k -g oom` in case the kernel
        killed it. systemd restarts a server that crashed, but one that was stopped needs `systemctl
        start`. If new settings are at fault, run `dgxlens rollback`.

  # An engine that hangs while idle never counts a request as running, but the sidecar does.
  # A long prompt makes no token for minutes, but fills the cache.
  - alert: VllmStalled
    expr: |
      group by (host, server) (
        min_over_time(vllm:num_requests_running[2m]) > 0
        or min_over_time(vllm:num_requests_waiting[2m]) > 0
        or avg_over_time(dgxlens_open_exchanges[2m]) > 0.5
      )
      and sum by (host, server) (changes(vllm:generation_tokens_total[2m])) == 0
      and on (host, server) min_over_time(up{job="vllm", host!=""}[2m]) == 1
      unless on (host, server) (
        changes(vllm:prompt_tokens_total[2m]) > 0
        or changes(vllm:kv_cache_usage_perc[2m]) > 0
        or dgxlens:vllm_restarting
      )
    for: 1m
    keep_firing_for: 2m
    labels: {severity: critical}
    annotations:
      summary: "vLLM on {{ $labels.host }} looks healthy and makes no tokens"
      description: >-
        Requests have waited for three minutes and the engine has not moved.
        Save its log, then restart it: journalctl -u 'dgxlens-vllm*' -n 200
    runbook:
      when: >-
        vLLM still gives its metrics, but requests have waited for three minutes while it made no
        token and its cache did not change.
      do: >-
        Save the output of `journalctl -u 'dgxlens-vllm*' -n 200` and of `nvidia-smi`, and then
        restart the unit.

  # The head tells of it until the ranks serve again, which may be within a few scrapes.
  - alert: RankDown
    expr: max by (host, node, cause) (dgxlens_rank_failed{host!=""})
    keep_firing_for: 2m
    labels: {severity: critical}
    annotations:
      summary: "The rank on {{ $labels.node }} is down: {{ $labels.cause }}"
      description: >-
        The cluster serves nothing without it. Its head restarts every rank, and gives up after five
        failures in a row. See dgxlens status, and on that node: journalctl -u dgxlens-vllm -n 100
    runbook:
      when: >-
        In a cluster, the rank on the named worker has exited, is paused or has gone silent. vLLM's
        `/health` may still answer.
      do: >-
        The head restarts every rank by itself. If the alert stays, run `dgxlens status`, and read
        `journalctl -u dgxlens-vllm -n 100` on that worker.

  - alert: RanksOnTcp
    expr: max by (host, node) (dgxlens_rank_fell_back{host!=""})
    keep_firing_for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The rank on {{ $labels.node }} has fallen back from RDMA to TCP"
      description: >-
        Tokens come slowly, and nothing fails.
        See why on that node: journalctl -u dgxlens-vllm --grep NET/
    runbook:
      when: >-
        The link between a cluster's hosts has RDMA devices, but NCCL's log says that it uses
        sockets, so tokens come slowly.
      do: >-
        On the named host, look at `journalctl -u dgxlens-vllm --grep NET/` and `ibdev2netdev`. Once
        the link is mended, restart `dgxlens-vllm` on the head.

  # A full cache alone is a cache well used. It hurts once requests queue or are evicted.
  # With no tokens at all it is VllmStalled.
  - alert: KvCachePressure
    expr: |
      max by (host, server) (avg_over_time(vllm:kv_cache_usage_perc{host!=""}[5m])) > 0.9
      and on (host, server) (
        avg_over_time(vllm:num_requests_waiting[5m]) >= 1
        or increase(vllm:num_preemptions_total[5m]) > 0
      )
      and on (host, server) changes(vllm:generation_tokens_total[1m]) > 0
    for: 5m
    keep_firing_for: 10m
    labels: {severity: warning}
    annotations:
      summary: "vLLM's KV cache on {{ $labels.host }} is {{ $value | humanizePercentage }} full"
      description: >-
        Requests queue or are evicted, so agents wait. Send fewer or shorter ones at once,
        or give the cache more memory.
    runbook:
      when: >-
        For five minutes the KV cache has been over 90% full on average, while requests queue or are
        evicted.
      do: >-
        `dgxlens top` shows who sends the most tokens. Run fewer agents at once, lower
        `vllm_max_model_len`, or raise `vllm_gpu_memory_utilization`.

  - alert: SidecarDown
    expr: |
      max by (host, server) (up{job="wirelog"}) == 0
      unless on (host) dgxlens:host_unreachable
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "The sidecar on {{ $labels.host }} does not answer"
      description: >-
        Agents may be cut off, and no reply is being judged.
        See why on the host: journalctl -u 'dgxlens-wirelog*' -n 100
    runbook:
      when: >-
        The sidecar's admin port has not answered for a minute.
      do: >-
        Agents may be cut off too, so try `/health` at the address that they use. Read `journalctl
        -u 'dgxlens-wirelog*' -n 100`. The usual causes are a listen address that the host no longer
        has and a port that is taken.

  # Only a Prometheus on another machine can see this. Five minutes let a reboot pass.
  - alert: HostDown
    expr: dgxlens:host_unreachable
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "Nothing on {{ $labels.host }} answers"
      description: >-
        The host is off, frozen or cut off, or its sidecar is down or refuses the scrape token.
        Try: dgxlens status
    runbook:
      when: >-
        A monitoring host has reached nothing on this host for five minutes.
      do: >-
        If `dgxlens status` cannot reach the host either, it is off, frozen or cut off. If it can,
        check the sidecar and the firewall on the admin port. After you change tokens or ports,
        deploy the monitoring host too.

  # Restarts that are too quick for the alerts above, or that hide in the grace after a boot.
  - alert: ServiceRestarting
    expr: |
      max by (host, container) (
        dgxlens_container_restarts_total - min_over_time(dgxlens_container_restarts_total[10m])
      ) >= 3
      unless on (host) (
        max_over_time(ALERTS{alertname=~"(Vllm|Sidecar|Host|Target)Down", alertstate="firing"}[15m])
        or max_over_time(dgxlens_deploy_in_progress[15m]) == 1
      )
    for: 1m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.container }} on {{ $labels.host }} keeps exiting"
      description: "Three times or more in ten minutes. See why on the host: journalctl -u 'dgxlens-*' -n 200"
    runbook:
      when: >-
        A container exited three times in ten minutes, each time too briefly to raise another alert.
      do: >-
        Read the journal of its unit. The dashboard "GPU and host" shows whether the kernel killed
        it for lack of memory.
