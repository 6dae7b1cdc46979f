---
- name: Find the installed units
  ansible.builtin.find:
    paths: [/etc/systemd/system, /run/systemd/transient]
    patterns: dgxlens-*
  register: _common_found

- name: Choose among them
  ansible.builtin.set_fact:
    _common_removed: >-
      {{ _common_installed | dgxlens_units_to_remove(_common_only) if _common_names is not defined
         else _common_names | map('regex_replace', '.+', 'dgxlens-\g<0>.service') | select('in', _common_installed) }}
  vars:
    _common_installed: "{{ _common_found.files | map(attribute='path') | map('basename') }}"

- name: Stop them
  ansible.builtin.command:
    argv: [sh, -c, 'systemctl stop "$0" || exit; systemctl disable "$0"; systemctl reset-failed "$0"; true', "{{ item }}"]
  loop: "{{ _common_removed }}"
  changed_when: true

- name: Remove their files
  dgxlens_files:
    prune: "{{ _common_removed | map('regex_replace', '^', '/etc/systemd/system/') + _common_stamps + _common_drop_ins }}"
  vars:
    _common_stamps: "{{ _common_removed | select('search', 'timer$') | map('regex_replace', '^', '/var/lib/systemd/timers/stamp-') }}"
    _common_drop_ins: >-
      {{ [] if _common_names is defined or _common_only
         else ['/etc/systemd/system/dgxlens-.service.d/*', '/etc/needrestart/conf.d/dgxlens.conf'] }}
  register: _common_removal

- name: Tell systemd  # noqa: no-handler (a role that is imported for one job has none)
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: _common_removal is changed
