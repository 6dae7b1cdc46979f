---
- name: Claim the node exporter's port
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _exporters_node }}"

- name: Claim the GPU exporter's port
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _exporters_gpu }}"
  when: _common_host.gpus is truthy
