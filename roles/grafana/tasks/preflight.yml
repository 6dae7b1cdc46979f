---
- name: Claim the port
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _grafana_service }}"
