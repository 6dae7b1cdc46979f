---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Try the bare host
      ansible.builtin.command:
        cmd: pytest -x --tb=short --durations=5 test_bare.py test_install.py
        chdir: "{{ playbook_dir }}/stories"
      changed_when: false
