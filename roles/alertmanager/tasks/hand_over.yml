---
- name: Write the routing on the controller
  dgxlens_keep:
    files: "{{ _alertmanager_files.to_hand_over }}"
  when: not ansible_check_mode

- name: Note where it is
  ansible.builtin.set_fact:
    _alertmanager_notes:
      - >-
        Who gets alerts, and whether a dead man's switch is set, is up to your Alertmanager. For one
        message a cause, give it the routing in {{ inventory_hostname | dgxlens_host_folder }}/alertmanager.
