# Is the machine well? Each GPU rule reads our exporter (dgxlens_gpu_*) or dcgm-exporter (DCGM_*).
name: dgxlens-host
interval: 5s
rules:
  # A DGX Spark's GPU has no memory of its own, and one froze with 6% of the host's left.
  - alert: HostMemoryLow
    expr: |
      max by (host) (
        node_memory_MemAvailable_bytes{job="node", host!=""} / node_memory_MemTotal_bytes
      ) < 0.08
    for: 30s
    keep_firing_for: 10m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.host }} has {{ $value | humanizePercentage }} of its memory left"
      description: >-
        A DGX Spark freezes when it runs out. Stop what else runs there, or lower
        vllm_gpu_memory_utilization.
    runbook:
      when: >-
        Less than 8% of the host's memory has been available for 30 seconds. A DGX Spark's GPU
        shares that memory, and the machine freezes when it runs out.
      do: >-
        Stop whatever else runs there now, and then lower `vllm_gpu_memory_utilization`.

  # A GPU at rest lowers its clock too, so only a busy one raises this, and rest does not end it.
  - alert: SparkClockStuckLow
    expr: |
      max by (host, gpu) (
        max_over_time(dgxlens_gpu_clock_hertz{name=~".*GB10.*"}[10m]) / 1e6
        or max_over_time(DCGM_FI_DEV_SM_CLOCK{job="gpu", modelName=~".*GB10.*"}[10m])
      ) < 1000
      and on (host, gpu) (
        quantile_over_time(0.9, dgxlens_gpu_utilization_ratio[10m]) > 0.5
        or quantile_over_time(0.9, DCGM_FI_DEV_GPU_UTIL[10m]) > 50
        or ALERTS{alertname="SparkClockStuckLow", alertstate="firing"}
      )
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The GPU of {{ $labels.host }} stays at {{ printf "%.0f" $value }} MHz under load'
      description: >-
        Tokens come at about half the usual rate. A reboot does not cure it: shut the Spark
        down and unplug its power for some minutes.
    runbook:
      when: >-
        A DGX Spark's GPU has been busy and has stayed under 1,000 MHz for more than ten minutes.
      do: >-
        A reboot does not cure it. Shut the Spark down, and unplug its power for some minutes.

  - record: dgxlens:gpu_temperature:celsius
    meaning: Each GPU's temperature, from either exporter.
    expr: max by (host, gpu) (dgxlens_gpu_temperature_celsius or DCGM_FI_DEV_GPU_TEMP{job="gpu"})

  # In DCGM's mask, 32 and 64 are the two thermal reasons.
  - alert: GpuHot
    expr: |
      dgxlens:gpu_temperature:celsius >= 90
      or dgxlens:gpu_temperature:celsius and on (host, gpu) (
        dgxlens_gpu_throttled{reason=~".*_thermal"} == 1
        or DCGM_FI_DEV_CLOCKS_EVENT_REASONS % 128 >= 32
        or DCGM_FI_DEV_CLOCK_THROTTLE_REASONS % 128 >= 32
      )
    for: 3m
    keep_firing_for: 10m
    labels: {severity: warning}
    annotations:
      summary: 'GPU {{ $labels.gpu }} of {{ $labels.host }} is at {{ printf "%.0f" $value }} °C'
      description: It is slowing itself down, or soon will. Check the airflow and the room.
    runbook:
      when: >-
        For three minutes a GPU has been at 90 °C or more, or has slowed itself down because of
        heat.
      do: >-
        Check the airflow and the room, and look at `nvidia-smi -q -d TEMPERATURE,PERFORMANCE`.

  # DCGM shows only the last code, for ever, so there a new Xid is a change of that code.
  - record: dgxlens:gpu_recent_xid
    meaning: 1 for each Xid that a GPU reported in the last 15 minutes.
    expr: |
      group by (host, gpu, xid) (
        time() - last_over_time(dgxlens_gpu_last_xid_timestamp_seconds[15m]) < 900
        or count_values by (host, gpu) ("xid",
          max by (host, gpu) (last_over_time(DCGM_FI_DEV_XID_ERRORS{job="gpu"}[1m])) > 0
          unless on (host, gpu) (
            max by (host, gpu) (last_over_time(DCGM_FI_DEV_XID_ERRORS{job="gpu"}[1m]))
            == on (host, gpu) group_right () last_over_time(DCGM_FI_DEV_XID_ERRORS{job="gpu"}[1h] offset 15m)
          )
        )
      )

  # One fault often brings several codes, so they stay out of the labels.
  - alert: GpuXid
    expr: group by (host, gpu) (dgxlens:gpu_recent_xid)
    labels: {severity: critical}
    annotations:
      summary: >-
        GPU {{ $labels.gpu }} of {{ $labels.host }} reported Xid
        {{- range printf "dgxlens:gpu_recent_xid{host=%q,gpu=%q}" $labels.host $labels.gpu
        | query | sortByLabel "xid" }} {{ .Labels.xid }}{{ end }}
      description: "vLLM may have crashed or hung with it. See the kernel's words: journalctl -k -g Xid"
    runbook:
      when: >-
        The driver reported an Xid error in the last 15 minutes.
      do: >-
        Read `journalctl -k -g Xid`, and look the code up in NVIDIA's catalogue. This alert holds
        back those on vLLM, so check the server with `dgxlens status`.

  - alert: GpuMemoryErrors
    expr: |
      group by (host, gpu) (
        increase(dgxlens_gpu_ecc_errors_total{type="uncorrected"}[10m]) > 0
        or increase(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{job="gpu"}[10m]) > 0
      )
    labels: {severity: critical}
    annotations:
      summary: "GPU {{ $labels.gpu }} of {{ $labels.host }} had a memory error that ECC could not correct"
      description: "Its results cannot be trusted until it is reset. See: nvidia-smi -q -d ECC,ROW_REMAPPER"
    runbook:
      when: >-
        In the last ten minutes a GPU's memory had an error that ECC could not correct.
      do: >-
        Look at `nvidia-smi -q -d ECC,ROW_REMAPPER`. Stop vLLM and reset the GPU, or reboot. If the
        error returns, have the GPU replaced.

  # dcgm-exporter drops a lost GPU's series without a word. The driver may come late at boot.
  - alert: GpuLost
    expr: |
      group by (host) (
        dgxlens_gpu_nvml_up == 0
        or (
          max_over_time(DCGM_FI_DEV_GPU_TEMP{job="gpu"}[1h])
          unless on (host, gpu) dgxlens:gpu_temperature:celsius
          and on (host) up{job="gpu"} == 1
        )
      )
    for: 3m
    keep_firing_for: 1m
    labels: {severity: critical}
    annotations:
      summary: "A GPU of {{ $labels.host }} does not answer its driver"
      description: "It fell off the bus, or the driver is not loaded. See on the host: nvidia-smi"
    runbook:
      when: >-
        The driver or one of its GPUs has not answered for three minutes.
      do: >-
        Run `nvidia-smi`. If the driver was updated or the GPU fell off the bus, reboot. If the
        command works, restart `dgxlens-gpu-exporter`.

  # Both a share and a size: a tenth of a 30 TB array is plenty, and so is half of a small /boot.
  - record: dgxlens:disk_free:bytes
    meaning: The free room on each local disk that can be written.
    expr: |
      min by (host, device) (
        node_filesystem_avail_bytes{job="node", host!="", fstype!~"tmpfs|ramfs|squashfs|vfat|nfs.*|fuse.*"}
        unless node_filesystem_readonly == 1
      )

  - record: dgxlens:disk_free:ratio
    meaning: The free share of each local disk that can be written.
    expr: dgxlens:disk_free:bytes / min by (host, device) (node_filesystem_size_bytes{job="node"})

  - alert: DiskFillingUp
    expr: dgxlens:disk_free:bytes < 100e9 and dgxlens:disk_free:ratio < 0.1
    for: 10m
    keep_firing_for: 10m
    labels: {severity: warning}
    annotations:
      summary: &disk "{{ $labels.device }} on {{ $labels.host }} has {{ $value | humanize }}B free"
      description: "The next model or image may not fit. See what takes the room: docker system df"
    runbook:
      when: >-
        For ten minutes a disk has had less than 10% and less than 100 GB free.
      do: >-
        Old images and model weights usually take the most room, and `docker system df` shows the
        images. Keep the image and the weights that a rollback needs.

  - alert: DiskAlmostFull
    expr: dgxlens:disk_free:bytes < 5e9 and dgxlens:disk_free:ratio < 0.03
    for: 1m
    keep_firing_for: 10m
    labels: {severity: critical}
    annotations:
      summary: *disk
      description: "Recording and metrics stop when it is full. See what takes the room: docker system df"
    runbook:
      when: >-
        For a minute a disk has had less than 3% and less than 5 GB free. When it is full, traffic
        goes on, but recording and metrics stop.
      do: >-
        Free some room now, and then lower `wirelog_max_size` or `prometheus_retention_days`.
