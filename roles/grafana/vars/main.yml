---
_grafana_uid: 472
_grafana_service:
  name: grafana
  description: Grafana
  image: "{{ grafana_image }}"
  uid: "{{ _grafana_uid }}"
  ports: {grafana_port: "{{ grafana_port }}"}
  folders:
    - {path: /etc/dgxlens/grafana, mode: "0755"}
    - {path: /etc/dgxlens/grafana/dashboards, mode: "0755"}
    - {path: /etc/dgxlens/grafana/provisioning, mode: "0755"}
    - {path: /etc/dgxlens/grafana/provisioning/dashboards, mode: "0755"}
    - {path: /etc/dgxlens/grafana/provisioning/datasources, mode: "0755"}
    - {path: /var/lib/dgxlens/grafana, uid: "{{ _grafana_uid }}"}
  options:
    - --volume=/etc/dgxlens/grafana:/etc/grafana:ro
    - --volume=/var/lib/dgxlens/grafana:/var/lib/grafana
  restart_on: [/etc/dgxlens/grafana/grafana.ini, /etc/dgxlens/grafana/provisioning]
  health_url: http://{{ wirelog_listen_address | dgxlens_dial(grafana_port) }}/api/health
  secret_files: [/etc/dgxlens/grafana/admin-password]
  # Its first start migrates a new database.
  start_seconds: 600
