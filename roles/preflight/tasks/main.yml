---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  when: _preflight_result is not defined
  tags: [preflight]

- name: Install
  ansible.builtin.import_tasks: install.yml
  tags: [install]

- name: Configure
  ansible.builtin.import_tasks: configure.yml
  tags: [configure]
