---
_alertmanager_uid: 65534
_alertmanager_service:
  name: alertmanager
  description: Alertmanager
  image: "{{ alertmanager_image }}"
  uid: "{{ _alertmanager_uid }}"
  ports: {alertmanager_port: "{{ alertmanager_port }}"}
  folders:
    - {path: /etc/dgxlens/alertmanager, mode: "0755"}
    - {path: /var/lib/dgxlens/alertmanager, uid: "{{ _alertmanager_uid }}"}
  options:
    - --volume=/etc/dgxlens/alertmanager:/etc/alertmanager:ro
    - --volume=/var/lib/dgxlens/alertmanager:/alertmanager
  arguments:
    - --config.file=/etc/alertmanager/alertmanager.yml
    - --storage.path=/alertmanager
    - --web.listen-address=127.0.0.1:{{ alertmanager_port }}
    # Empty turns off the cluster port, which would otherwise be open to all.
    - --cluster.listen-address=
  reload_on: [/etc/dgxlens/alertmanager]
  health_url: http://127.0.0.1:{{ alertmanager_port }}/-/ready
