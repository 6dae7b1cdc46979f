---
- name: Provision Prometheus
  vars:
    _common_service: "{{ _prometheus_service }}"
  block:
    - name: Preflight
      ansible.builtin.import_tasks: preflight.yml
      tags: [preflight]
    - name: Install
      ansible.builtin.import_role: {name: _common, tasks_from: install}
      tags: [install]
    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      tags: [configure]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]
