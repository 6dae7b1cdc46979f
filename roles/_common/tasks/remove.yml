---
- name: Find the installed units
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: dgxlens-*.service
  register: _common_found

- name: Stop the services
  ansible.builtin.systemd_service:
    name: dgxlens-{{ item }}.service
    state: stopped
    enabled: false
  loop: "{{ _common_names }}"
  when: _common_found.files | selectattr('path', 'search', '/dgxlens-' ~ item ~ '.service$') is any

- name: Remove their units
  ansible.builtin.file:
    path: /etc/systemd/system/dgxlens-{{ item }}.service
    state: absent
  loop: "{{ _common_names }}"
  register: _common_removal

- name: Tell systemd  # noqa: no-handler (a role that is imported for one job has none)
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: _common_removal is changed
