---
- name: Generate Grafana's password
  dgxlens_secret:
    path: /etc/dgxlens/grafana/admin-password
    uid: "{{ _grafana_uid }}"
  register: _grafana_password
  no_log: true

- name: Keep the password on the controller
  ansible.builtin.import_role: {name: _common, tasks_from: keep}
  vars:
    _common_files: {grafana-password: "{{ _grafana_password.value }}"}

- name: Write Grafana's config
  ansible.builtin.template:
    src: "{{ item.template }}"
    dest: /etc/dgxlens/grafana/{{ item.path }}
    mode: "0644"
  loop:
    - {template: grafana.ini.j2, path: grafana.ini}
    - {template: datasources.yml.j2, path: provisioning/datasources/dgxlens.yml}
    - {template: dashboards.yml.j2, path: provisioning/dashboards/dgxlens.yml}
  loop_control:
    label: "{{ item.path }}"

- name: Write the dashboard
  ansible.builtin.copy:
    src: overview.json
    dest: /etc/dgxlens/grafana/dashboards/overview.json
    mode: "0644"
