---
- name: Write the dashboards on the controller
  dgxlens_keep:
    files: "{{ _grafana_dashboards }}"
  when:
    - not ansible_check_mode
    - not grafana_managed | bool

- name: Send the dashboards to your Grafana
  dgxlens_grafana:
    url: "{{ grafana_existing_url }}"
    token: "{{ grafana_existing_token }}"
    dashboards: "{{ _grafana_texts }}"
  throttle: 1  # the first host's turn does it for all that name the same Grafana
  when: grafana_existing_url is truthy

- name: Note where the dashboards are
  ansible.builtin.set_fact:
    _grafana_notes: "{{ _grafana_notes | default([]) + [_grafana_note] }}"
  vars:
    _grafana_note: >-
      {{ 'The dashboards are in the folder dgxlens at ' ~ grafana_existing_url if grafana_existing_url
         else 'Import the dashboards into your Grafana from ' ~ inventory_hostname | dgxlens_host_folder ~ '/dashboards' }}
