---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  when: _prometheus_checked is not defined
  tags: [preflight]

- name: List this host's own targets
  ansible.builtin.import_tasks: targets.yml
  when: inventory_hostname in _prometheus_hosts and _prometheus_targets is not defined

- name: Note what the operator should know
  ansible.builtin.set_fact:
    _prometheus_notes: "{{ _prometheus_values.notes }}"
  tags: [configure]

- name: Provision Prometheus
  when: prometheus_managed | bool
  vars:
    _common_service: "{{ _prometheus_service }}"
  block:
    - name: Install
      ansible.builtin.import_role: {name: _common, tasks_from: install}
      tags: [install]
    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      tags: [configure]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]

- name: Supply a Prometheus of the user's own
  when: not prometheus_managed | bool
  block:
    - name: Configure
      ansible.builtin.import_tasks: hand_over.yml
      tags: [configure]
    - name: Run
      ansible.builtin.import_tasks: retire.yml
      tags: [run]
