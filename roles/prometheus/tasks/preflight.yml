---
- name: Inspect the host, if no other role has
  ansible.builtin.import_role: {name: _common, tasks_from: inspect}
  when: _common_host is not defined

- name: Check Prometheus's settings
  ansible.builtin.set_fact:
    _prometheus_checked: "{{ _prometheus_settings | dgxlens_prometheus_settings({}) is mapping }}"
