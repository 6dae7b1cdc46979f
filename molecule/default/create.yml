---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot the test host
      ansible.builtin.command: ../../tools/testhost/testhost.sh up
      args:
        chdir: "{{ playbook_dir }}"
      changed_when: true
      vars:
        # Not the inventory's, which runs inside the test network.
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
