---
- name: Provision the sidecar
  vars:
    _common_service: "{{ _wirelog_service }}"
  block:
    - name: Preflight
      ansible.builtin.import_tasks: preflight.yml
      when: _common_claims.wirelog is not defined
      tags: [preflight]
    - name: Install
      ansible.builtin.import_tasks: install.yml
      tags: [install]
    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      tags: [configure]
    - name: Run
      ansible.builtin.import_role: {name: _common, tasks_from: run}
      tags: [run]

# Also under --tags vllm, since the client settings must follow the server's.
- name: Write the client settings
  ansible.builtin.import_tasks: clients.yml
  when: not ansible_check_mode
  tags: [clients, vllm]
