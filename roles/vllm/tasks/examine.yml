---
- name: Read how vLLM was started
  dgxlens_running_vllm:
    url: http://{{ _vllm_server.address }}
    pids: "{{ _vllm_server.pids }}"
    key: "{{ _vllm_secrets.wirelog_upstream_key }}"
  register: _vllm_inspection

- name: Lint its flags, and see whether the sidecar can stand in front
  ansible.builtin.set_fact:
    _vllm_examined: "{{ _vllm_examined | default({}) | combine({_vllm_server.name: _vllm_seen}) }}"
    _vllm_notes: "{{ _vllm_notes + _vllm_seen.notes }}"
  vars:
    _vllm_seen: "{{ _vllm_inspection.running | dgxlens_examine_vllm(_vllm_server, _common_host) }}"
