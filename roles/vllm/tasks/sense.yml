---
- name: Read how vLLM was started
  dgxlens_running_vllm:
    url: http://{{ _common_host | dgxlens_vllm_address(vllm_port) }}
    pids: "{{ _vllm_listener.pids if _vllm_listener else [] }}"
    key: "{{ wirelog_upstream_key | default('') }}"
  register: _vllm_inspection

# The preflight role reports a problem together with the host's others.
- name: Lint the flags that it runs with
  ansible.builtin.set_fact:
    _vllm_running: "{{ _vllm_inspection.running }}"
    _vllm_problem: "{{ _vllm_inspection.running | dgxlens_sensor_problem(vllm_port) }}"
    _vllm_notes: >-
      {{ _vllm_inspection.running | dgxlens_sensor_notes(_vllm_listener, _vllm_settings)
         if _vllm_listener else [] }}
