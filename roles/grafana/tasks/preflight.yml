---
- name: Inspect the host, if no other role has
  ansible.builtin.import_role: {name: _common, tasks_from: inspect}
  when: _common_host is not defined

- name: Check Grafana's settings
  ansible.builtin.fail:
    msg: "{{ _grafana_problems | join('\n') }}"
  vars:
    _grafana_problems: "{{ _grafana_checks | rejectattr('holds') | map(attribute='otherwise') }}"
    _grafana_checks:
      - holds: >-
          {{ not _grafana_runs_here or prometheus_managed | default(true) | bool
             or grafana_prometheus_url != '' }}
        otherwise: >-
          prometheus_managed is false, so Grafana has no data source. Set grafana_prometheus_url,
          or set grafana_managed to false.
      - holds: "{{ [grafana_prometheus_url, grafana_existing_url] | select | reject('match', 'https?://[^@ ]+$') is falsy }}"
        otherwise: >-
          grafana_prometheus_url and grafana_existing_url must begin with http:// or https://, and
          hold no password.
      - holds: "{{ _grafana_given_password | length not in range(1, 12) }}"
        otherwise: grafana_admin_password needs 12 characters or more. Leave it empty to have one generated.
      - holds: "{{ not (_grafana_given_password and grafana_rotate | bool) }}"
        otherwise: grafana_rotate replaces a generated password. Change grafana_admin_password instead.
      - holds: "{{ not grafana_existing_url or grafana_existing_token | dgxlens_secret('grafana_existing_token') != '' }}"
        otherwise: grafana_existing_url needs grafana_existing_token, or GRAFANA_TOKEN in the environment.
  when: _grafana_problems is truthy

- name: Note that the settings are checked
  ansible.builtin.set_fact:
    _grafana_checked: true
