---
exporters_node_image: prom/node-exporter:v1.12.1
exporters_node_port: 9100
exporters_gpu_port: 9401
