---
- name: Remove a Prometheus that an earlier deploy ran here, and keep its data
  ansible.builtin.include_role: {name: _common, tasks_from: remove}
  vars:
    _common_names: [prometheus]
  when: "'dgxlens-prometheus.service' in _common_host.units"
