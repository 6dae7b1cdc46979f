---
_prometheus_uid: 65534
_prometheus_service:
  name: prometheus
  description: Prometheus
  image: "{{ prometheus_image }}"
  uid: "{{ _prometheus_uid }}"
  ports: {prometheus_port: "{{ prometheus_port }}"}
  folders:
    - {path: /etc/dgxlens/prometheus, mode: "0755"}
    - {path: /var/lib/dgxlens/prometheus, uid: "{{ _prometheus_uid }}"}
  options:
    - --volume=/etc/dgxlens/prometheus:/etc/prometheus:ro
    - --volume=/var/lib/dgxlens/prometheus:/prometheus
  arguments:
    - --config.file=/etc/prometheus/prometheus.yml
    - --storage.tsdb.path=/prometheus
    - --storage.tsdb.retention.time={{ prometheus_retention_days }}d
    - --web.listen-address=127.0.0.1:{{ prometheus_port }}
  reload_on: [/etc/dgxlens/prometheus]
  health_url: http://127.0.0.1:{{ prometheus_port }}/-/ready
  # It replays its write-ahead log first.
  start_seconds: 600

_prometheus_targets:
  vllm: "{{ _common_host | dgxlens_vllm_address(vllm_port) }}"
  wirelog: 127.0.0.1:{{ wirelog_admin_port }}
  node: 127.0.0.1:{{ exporters_node_port }}
  gpu: "{{ '127.0.0.1:' ~ exporters_gpu_port if _common_host.gpus else none }}"
  prometheus: 127.0.0.1:{{ prometheus_port }}
  alertmanager: 127.0.0.1:{{ alertmanager_port }}

_prometheus_promtool: >-
  docker run --rm --network none --entrypoint promtool --volume %s:/candidate.yml:ro
  --volume /etc/dgxlens/prometheus:/etc/prometheus:ro {{ prometheus_image | quote }}
