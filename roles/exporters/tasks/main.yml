---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  tags: [preflight]

- name: Provision the node exporter
  vars:
    _common_service: "{{ _exporters_node }}"
  block:
    - name: Install
      ansible.builtin.import_role: {name: _common, tasks_from: install}
      tags: [install]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]

- name: Run the GPU exporter
  ansible.builtin.import_role: {name: _common, tasks_from: run}
  vars:
    _common_service: "{{ _exporters_gpu }}"
  when: _common_host.gpus is truthy
  tags: [run]
