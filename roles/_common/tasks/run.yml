---
- name: Write the unit of {{ _common_service.name }}
  ansible.builtin.template:
    src: container.service.j2
    dest: /etc/systemd/system/{{ _common_unit }}
    mode: "0644"

- name: Run {{ _common_service.name }}
  dgxlens_service:
    unit: "{{ _common_unit }}"
    restart_on: "{{ _common_service.restart_on | default([]) }}"
    reload_on: "{{ _common_service.reload_on | default([]) }}"

- name: Wait for {{ _common_service.name }}
  dgxlens_health:
    unit: "{{ _common_unit }}"
    url: "{{ _common_service.health_url }}"
    timeout: "{{ _common_service.start_seconds | default(180) }}"
    secret_files: "{{ _common_service.secret_files | default([]) }}"
  when: not ansible_check_mode
