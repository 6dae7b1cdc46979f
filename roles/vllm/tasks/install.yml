---
# The rollout pulls an image itself, and shows its progress. But it has no registry's login.
- name: Pull each server's image
  ansible.builtin.include_role: {name: _common, tasks_from: install}
  vars:
    _common_service: "{{ _vllm_service }}"
  loop: "{{ _vllm_servers | selectattr('managed') }}"
  loop_control:
    loop_var: _vllm_server
    label: "{{ _vllm_server.name }}"
  when: preflight_registry | default('') is truthy or 'install' in ansible_run_tags
