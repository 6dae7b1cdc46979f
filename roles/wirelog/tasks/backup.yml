---
- name: Write the daily backup's units, and make its folders
  dgxlens_files:
    folders: >-
      {{ _wirelog_backups | selectattr('keep') | map(attribute='folder') }}
    files:
      - path: /etc/systemd/system/{{ _wirelog_backup_unit }}.service
        content: "{{ lookup('ansible.builtin.template', 'backup.service.j2') }}"
      - path: /etc/systemd/system/{{ _wirelog_backup_unit }}.timer
        content: "{{ lookup('ansible.builtin.template', 'backup.timer.j2') }}"
  register: _wirelog_backup_files

- name: Schedule the daily backup
  ansible.builtin.systemd_service:
    name: "{{ _wirelog_backup_unit }}.timer"
    daemon_reload: "{{ _wirelog_backup_files is changed }}"
    enabled: "{{ _wirelog_backs_up }}"
    state: "{{ 'started' if _wirelog_backs_up else 'stopped' }}"
  vars:
    _wirelog_backs_up: "{{ _wirelog_backups | selectattr('keep') | length > 0 }}"
  when: not (ansible_check_mode and _wirelog_backup_files is changed)
