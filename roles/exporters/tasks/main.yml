---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  when: _exporters_checked is not defined
  tags: [preflight]

- name: Configure
  ansible.builtin.import_tasks: configure.yml
  tags: [configure]

- name: Remove the exporters that are no longer wanted
  ansible.builtin.include_role: {name: _common, tasks_from: remove, apply: {tags: [run]}}
  vars:
    _common_names: "{{ _exporters_leftovers }}"
  when: _exporters_leftovers is truthy
  tags: [run]

- name: Provision the node exporter
  when: exporters_node_managed | bool
  vars:
    _common_service: "{{ _exporters_node }}"
  block:
    - name: Install
      ansible.builtin.import_role: {name: _common, tasks_from: install}
      tags: [install]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]

- name: Provision the GPU exporter
  when: _exporters_gpu_is_ours
  vars:
    _common_service: "{{ _exporters_gpu }}"
  block:
    - name: Install
      ansible.builtin.import_role: {name: _common, tasks_from: install}
      when: exporters_gpu_kind == 'dcgm'
      tags: [install]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]
