---
# In a range that systemd leaves unused, so that it is no one's on the host.
_wirelog_uid: 60801
_wirelog_upstream_key: "{{ wirelog_upstream_key | dgxlens_secret('wirelog_upstream_key') }}"
_wirelog_tls_files: "{{ [wirelog_tls_cert, wirelog_tls_key] | select }}"
_wirelog_tls: "{{ query('ansible.builtin.file', *_wirelog_tls_files) | join('\n') }}"
_wirelog_scheme: "{{ 'https' if wirelog_tls_cert else 'http' }}"
_wirelog_url: >-
  {{ _wirelog_scheme }}://{{ wirelog_public_name | dgxlens_authority(wirelog_port) }}

_wirelog_service:
  name: wirelog
  description: Wire-logging sidecar in front of vLLM
  image: "{{ wirelog_image }}"
  uid: "{{ _wirelog_uid }}"
  ports:
    wirelog_port: "{{ wirelog_port }}"
    wirelog_admin_port: "{{ wirelog_admin_port }}"
  folders:
    - {path: /opt/dgxlens, mode: "0755"}
    - {path: /etc/dgxlens/wirelog, mode: "0755"}
    - {path: /var/lib/dgxlens/live, mode: "0755"}
    - {path: /var/lib/dgxlens/wirelog, uid: "{{ _wirelog_uid }}"}
  options:
    - --volume=/opt/dgxlens:/opt/dgxlens:ro
    - --volume=/etc/dgxlens/wirelog:/etc/dgxlens/wirelog:ro
    - --volume=/var/lib/dgxlens/live:/var/lib/dgxlens/live:ro
    - --volume=/var/lib/dgxlens/wirelog:/var/lib/dgxlens/wirelog
    - --env=PYTHONPATH=/opt/dgxlens/current
    - --env=DGXLENS_DATA=/var/lib/dgxlens/wirelog
  # The addresses are in the unit, as only a restart binds anew. A reload takes all the rest,
  # and new code too, without refusing a connection.
  arguments: "{{ _wirelog_command + _wirelog_listen + _wirelog_admin }}"
  reload_on: [/etc/dgxlens/wirelog, /opt/dgxlens/current]
  health_url: http://127.0.0.1:{{ wirelog_admin_port }}/healthz
  # So that at shutdown it stops first, and open streams can finish.
  after: [dgxlens-vllm.service]
  stop_seconds: 670  # 600 for the streams, 60 for the recorder

_wirelog_command: [python3, -m, dgxlens, proxy, "@/etc/dgxlens/wirelog/arguments"]
_wirelog_listen: >-
  {{ wirelog_listen_address | dgxlens_listen(wirelog_port) | map('regex_replace', '^', '--listen=') }}
_wirelog_admin: >-
  {{ wirelog_listen_address | dgxlens_listen(wirelog_admin_port) | map('regex_replace', '^', '--admin=') }}

_wirelog_live: "{{ _wirelog_live_file.content | b64decode | from_json }}"
# The first line of the keys file is "default KEY".
_wirelog_client_key: "{{ (_wirelog_key_file.content | b64decode).split()[1] }}"
