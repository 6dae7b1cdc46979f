---
_alertmanager_uid: 65534
_alertmanager_services: "{{ [_alertmanager_service] if alertmanager_managed | bool else [] }}"
_alertmanager_service:
  name: alertmanager
  description: Alertmanager
  image: "{{ alertmanager_image }}"
  uid: "{{ _alertmanager_uid }}"
  ports: {alertmanager_port: "{{ alertmanager_port }}"}
  firewall: {port: "{{ alertmanager_port }}", opens_to: operators}
  folders:
    - {path: /etc/dgxlens/alertmanager, mode: "0755"}
    - {path: /var/lib/dgxlens/alertmanager, uid: "{{ _alertmanager_uid }}"}
  options:
    # So that amtool, in its container, passes the firewall.
    - --group-add={{ _common_gid }}
    - --volume=/etc/dgxlens/alertmanager:/etc/alertmanager:ro
    - --volume=/var/lib/dgxlens/alertmanager:/alertmanager
  arguments:
    - --config.file=/etc/alertmanager/alertmanager.yml
    - --storage.path=/alertmanager
    - --web.listen-address=127.0.0.1:{{ alertmanager_port }}
    # Empty turns off the cluster port, which would otherwise be open to all.
    - --cluster.listen-address=
    # So that `dgxlens alert test` can tell who took its message.
    - --enable-feature=receiver-name-in-metrics
  reload_on: [/etc/dgxlens/alertmanager]
  health_url: http://127.0.0.1:{{ alertmanager_port }}/-/ready

_alertmanager_amtool: >-
  docker run --rm --network none --entrypoint amtool
  --volume /etc/dgxlens/alertmanager:/etc/dgxlens/alertmanager:ro {{ alertmanager_image | quote }}

_alertmanager_settings:
  slack_url: "{{ alertmanager_slack_url }}"
  webhook_url: "{{ alertmanager_webhook_url }}"
  webhook_urls: "{{ alertmanager_webhook_urls }}"
  dead_mans_url: "{{ alertmanager_dead_mans_url }}"
  email_to: "{{ alertmanager_email_to }}"
  email_from: "{{ alertmanager_email_from }}"
  email_server: "{{ alertmanager_email_server }}"
  email_username: "{{ alertmanager_email_username }}"
  email_password: "{{ alertmanager_email_password }}"
  email_tls: "{{ alertmanager_email_tls }}"

_alertmanager_hosts: "{{ groups.get('monitoring_hosts') or groups.get('gpu_hosts') or [inventory_hostname] }}"
_alertmanager_others: "{{ _alertmanager_hosts | reject('eq', inventory_hostname) }}"
_alertmanager_others_urls: >-
  {{ dict(_alertmanager_others | zip(
       _alertmanager_others | map('extract', hostvars, 'alertmanager_dead_mans_url') | map('default', ''))) }}

_alertmanager_files: >-
  {{ _alertmanager_settings
     | dgxlens_alertmanager_files(_alertmanager_others_urls, uid=_alertmanager_uid, amtool=_alertmanager_amtool) }}
_alertmanager_record:
  name: "{{ inventory_hostname }}"
  admin_port: "{{ alertmanager_port | int }}"
