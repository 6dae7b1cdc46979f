---
_exporters_node:
  name: node-exporter
  description: Node exporter
  image: "{{ exporters_node_image }}"
  uid: 65534
  ports: {exporters_node_port: "{{ exporters_node_port }}"}
  options:
    - --pid=host
    - --volume=/:/host:ro,rslave
  arguments:
    - --path.rootfs=/host
    - --web.listen-address=127.0.0.1:{{ exporters_node_port }}
  health_url: http://127.0.0.1:{{ exporters_node_port }}/metrics

# It is part of the bundle that the wirelog role installs.
_exporters_gpu:
  name: gpu-exporter
  description: GPU exporter
  image: "{{ wirelog_image }}"
  uid: 65534
  ports: {exporters_gpu_port: "{{ exporters_gpu_port }}"}
  options:
    - --gpus=all
    - --volume=/opt/dgxlens:/opt/dgxlens:ro
    - --env=PYTHONPATH=/opt/dgxlens/current
  arguments: [python3, -m, dgxlens, gpu-exporter, "--port={{ exporters_gpu_port }}"]
  restart_on: [/opt/dgxlens/current]
  health_url: http://127.0.0.1:{{ exporters_gpu_port }}/metrics
