---
# Ansible prints a failure's message twice, so the long part goes in a task of its own.
- name: Show why
  ansible.builtin.debug:
    msg: "{{ _common_report }}"

- name: Stop, with nothing changed
  ansible.builtin.fail:
    msg: "{{ _common_refusal }}"
