---
prometheus_image: prom/prometheus:v3.14.0
prometheus_port: 9090
prometheus_retention_days: 30
