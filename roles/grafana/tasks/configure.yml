---
- name: Store Grafana's password, or generate one
  dgxlens_files:
    generate: "{{ [] if _grafana_given_password else [_grafana_file | combine(_grafana_generating)] }}"
    secrets: "{{ [_grafana_file | combine({'content': _grafana_given_password})] if _grafana_given_password else [] }}"
  vars:
    _grafana_file: {path: /etc/dgxlens/grafana/admin-password, uid: "{{ _grafana_uid }}"}
    _grafana_generating: {anew: "{{ grafana_rotate }}", copy: "{{ _grafana_kept_password }}"}
  register: _grafana_storing
  no_log: true

- name: Say which secrets differed from the controller's copies
  ansible.builtin.debug:
    msg: "{{ _grafana_storing.notes | join('\n') }}"
  when: _grafana_storing.notes is truthy

- name: Keep that for the summary
  ansible.builtin.set_fact:
    _grafana_notes: "{{ _grafana_notes | default([]) + _grafana_storing.notes }}"
  when: _grafana_storing.notes is truthy

# Grafana watches its folder of dashboards, so new ones need no restart.
- name: Write Grafana's config and dashboards
  dgxlens_files:
    files: "{{ dict(_grafana_paths | zip(_grafana_all.values())) | dict2items('path', 'content') }}"
  vars:
    _grafana_all: "{{ _grafana_config | combine(_grafana_dashboards) }}"
    _grafana_paths: "{{ _grafana_all | map('regex_replace', '^', '/etc/dgxlens/grafana/') }}"
    _grafana_config:
      grafana.ini: "{{ lookup('ansible.builtin.template', 'grafana.ini.j2') }}"
      provisioning/datasources/dgxlens.yml: "{{ lookup('ansible.builtin.template', 'datasources.yml.j2') }}"
      provisioning/dashboards/dgxlens.yml: "{{ lookup('ansible.builtin.template', 'dashboards.yml.j2') }}"
