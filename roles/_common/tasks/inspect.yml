---
- name: Inspect the host
  dgxlens_host:
    hf_cache: "{{ vllm_hf_cache | default('auto') }}"
    listen_address: "{{ wirelog_listen_address | default('0.0.0.0') }}"
  register: _common_inspection

# A registered result would be lost when a later play skips the task above.
- name: Remember what was found
  ansible.builtin.set_fact:
    _common_host: "{{ _common_inspection.host }}"
