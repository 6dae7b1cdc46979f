---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Try the bare host
      ansible.builtin.command: pytest -x --durations=5 {{ playbook_dir }}/stories/test_bare.py
      changed_when: false
