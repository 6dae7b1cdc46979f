---
- name: Provision each server
  ansible.builtin.include_tasks: rollout.yml
  vars:
    _vllm_order: "{{ _vllm_order_to_deploy if _vllm_server.managed else _vllm_order_to_watch }}"
  loop: "{{ _vllm_servers }}"
  loop_control:
    loop_var: _vllm_server
    label: "{{ _vllm_server.name }}"
