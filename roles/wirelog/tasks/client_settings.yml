---
- name: Ask for the model through the sidecar, as a client would
  dgxlens_served:
    url: "{{ _wirelog_scheme }}://127.0.0.1:{{ _wirelog_server.wirelog_port }}"
    upstream: "{{ _wirelog_upstream }}"
    upstream_key_file: "{{ _wirelog_etc }}/upstream-key"
    keys_file: "{{ _wirelog_etc }}/keys"
    arguments_file: "{{ _wirelog_etc }}/arguments"
    deployment_file: "{{ _wirelog_live }}/deployment.json"
  register: _wirelog_served
  no_log: true

- name: Keep the client settings on the controller
  dgxlens_keep:
    server: "{{ _wirelog_server.name }}"
    files:
      api-key: "{{ _wirelog_client.key }}"
      clients/openclaw.json: "{{ lookup('ansible.builtin.template', 'clients/openclaw.json.j2') }}"
      clients/opencode.json: "{{ lookup('ansible.builtin.template', 'clients/opencode.json.j2') }}"
      clients/codex.toml: "{{ lookup('ansible.builtin.template', 'clients/codex.toml.j2') }}"
      clients/claude-code.json: "{{ lookup('ansible.builtin.template', 'clients/claude-code.json.j2') }}"
      clients/hermes.yaml: "{{ lookup('ansible.builtin.template', 'clients/hermes.yaml.j2') }}"
      clients/openai_sdk.py: "{{ lookup('ansible.builtin.template', 'clients/openai_sdk.py.j2') }}"
      clients/curl.sh: "{{ lookup('ansible.builtin.template', 'clients/curl.sh.j2') }}"
  vars:
    _wirelog_client: "{{ _wirelog_served.client }}"
  when: not _wirelog_served.problem

# Noted first: in a delegated task the connection's variables would be the controller's.
- name: Note what is served
  ansible.builtin.set_fact:
    _wirelog_outside_url: "{{ _wirelog_url }}"
    _wirelog_summaries: "{{ _wirelog_summaries | default([]) + [_wirelog_summary] }}"
  vars:
    _wirelog_summary:
      name: "{{ _wirelog_server.name }}"
      url: "{{ _wirelog_url }}"
      live: "{{ _wirelog_served.live | default(none) }}"
      problem: "{{ _wirelog_served.problem }}"

- name: Try the outside name from the controller
  ansible.builtin.uri:
    url: "{{ _wirelog_outside_url }}/health"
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
    _wirelog_notes: "{{ _wirelog_notes | default([]) + [_wirelog_note] }}"
  vars:
    _wirelog_note: >-
      {{ _wirelog_url }} did not answer as the sidecar from this machine ({{ _wirelog_outside.msg }}).
      If your agents cannot reach it either, check wirelog_public_name and the host's firewall.
  when: _wirelog_outside.status != 200
