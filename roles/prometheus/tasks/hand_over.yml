---
- name: Write the scrape config and the rules on the controller
  dgxlens_keep:
    host: "{{ _prometheus_first }}"
    files: "{{ _prometheus_files.to_hand_over }}"
  when:
    - not ansible_check_mode
    - inventory_hostname == (ansible_play_hosts | intersect(groups.get('monitoring_hosts') or _prometheus_hosts) | min)

- name: Note where they are
  ansible.builtin.set_fact:
    _prometheus_notes: "{{ _prometheus_notes + [_prometheus_note] }}"
  vars:
    _prometheus_note: >-
      Nothing raises an alert until your Prometheus has the scrape config, tokens and rules in
      {{ _prometheus_first | dgxlens_host_folder }}/prometheus. See `dgxlens manual monitoring`.
