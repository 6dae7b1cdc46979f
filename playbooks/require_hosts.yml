---
# Left to itself, Ansible warns of an empty group and then reports success.
- name: Look for hosts
  hosts: localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Stop if there is none
      ansible.builtin.fail:
        msg: >-
          The group gpu_hosts is empty. Name a host, as in `dgxlens deploy ops@spark`,
          or list it in inventory/hosts.yml.
      when: not groups.get('gpu_hosts')
