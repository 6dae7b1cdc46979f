---
- name: Verify each server that was started before its sidecar
  ansible.builtin.include_tasks: rollout.yml
  vars:
    _vllm_order: {do: verify-pending}
  loop: "{{ _vllm_servers | selectattr('managed') }}"
  loop_control:
    loop_var: _vllm_server
    label: "{{ _vllm_server.name }}"
