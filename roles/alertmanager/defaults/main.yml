---
alertmanager_image: prom/alertmanager:v0.34.0
alertmanager_port: 9093
alertmanager_webhook_url: ""
