---
grafana_image: grafana/grafana:13.1.3
grafana_port: 3000
