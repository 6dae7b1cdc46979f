---
- name: Read what is live
  ansible.builtin.slurp:
    src: /var/lib/dgxlens/live/deployment.json
  register: _wirelog_live_file

- name: Read the keys
  ansible.builtin.slurp:
    src: /etc/dgxlens/wirelog/keys
  register: _wirelog_key_file
  no_log: true

- name: Ask for the model through the sidecar, as a client would
  ansible.builtin.uri:
    url: "{{ _wirelog_scheme }}://127.0.0.1:{{ wirelog_port }}/v1/models"
    validate_certs: false  # the certificate is for the outside name, which is tried below
    headers:
      Authorization: Bearer {{ _wirelog_client_key }}
      X-Dgxlens-Agent: dgxlens-deploy
    use_proxy: false
  register: _wirelog_models
  # After a reload the old relay may answer for a moment, with the old keys.
  until: _wirelog_models.status == 200
  retries: 10
  delay: 1
  failed_when: false
  no_log: true

- name: Stop if that did not work
  ansible.builtin.fail:
    msg: >-
      The sidecar did not pass a request on to vLLM: {{ _wirelog_models.msg }}.
      See `journalctl -u dgxlens-wirelog` on the host.
  when: _wirelog_models.status != 200

# Rendered here: in a delegated task the connection's variables would be the controller's.
- name: Render the client settings
  ansible.builtin.set_fact:
    _wirelog_health_url: "{{ _wirelog_url }}/health"
    _wirelog_client_files:
      api-key: "{{ _wirelog_client_key }}"
      clients/openclaw.json: "{{ lookup('ansible.builtin.template', 'openclaw.json.j2') }}"
      clients/openai_sdk.py: "{{ lookup('ansible.builtin.template', 'openai_sdk.py.j2') }}"
      clients/curl.sh: "{{ lookup('ansible.builtin.template', 'curl.sh.j2') }}"
  vars:
    _wirelog_model: "{{ _wirelog_models.json.data[0] }}"
  no_log: true

- name: Keep them on the controller
  ansible.builtin.import_role: {name: _common, tasks_from: keep}
  vars:
    _common_files: "{{ _wirelog_client_files }}"

- name: Try the outside name from the controller
  ansible.builtin.uri:
    url: "{{ _wirelog_health_url }}"
    timeout: 5
    use_proxy: false
  delegate_to: localhost
  vars:
    ansible_become: false
  register: _wirelog_outside
  failed_when: false

# No failure: the agents may well have a route that the controller lacks.
- name: Note that the outside name did not answer
  ansible.builtin.set_fact:
    _wirelog_notes:
      - >-
        {{ _wirelog_url }} did not answer from this machine ({{ _wirelog_outside.msg }}).
        If your agents cannot reach it either, check wirelog_public_name and the host's firewall.
  when: _wirelog_outside.status != 200
