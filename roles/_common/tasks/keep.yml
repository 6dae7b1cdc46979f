---
- name: Keep files on the controller
  delegate_to: localhost
  when: not ansible_check_mode
  vars:
    ansible_become: false
    _common_folder: "{{ inventory_hostname | dgxlens_host_folder }}"
  block:
    - name: Make this host's folder on the controller
      ansible.builtin.file:
        path: "{{ _common_folder }}/clients"
        state: directory
        mode: "0700"

    - name: Write the files there
      ansible.builtin.copy:
        dest: "{{ _common_folder }}/{{ item }}"
        content: "{{ _common_files[item] | trim }}\n"
        mode: "{{ '0700' if item.endswith('.sh') else '0600' }}"
      loop: "{{ _common_files | list }}"
      no_log: true
