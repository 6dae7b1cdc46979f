---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Discard the test host
      ansible.builtin.command: ../../tools/testhost/testhost.sh down
      args:
        chdir: "{{ playbook_dir }}"
      changed_when: true
      vars:
        # Not the inventory's, which runs inside the test network.
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
