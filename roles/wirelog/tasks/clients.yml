---
- name: Load the shared plugins, as a rollback runs nothing else of this role
  ansible.builtin.import_role: {name: _common, tasks_from: plugins}

- name: Write the client settings of each server
  ansible.builtin.include_tasks:
    file: client_settings.yml
    # Also under --tags vllm, since the client settings must follow the server's.
    apply: {tags: [clients, vllm]}
  loop: "{{ _wirelog_servers }}"
  loop_control:
    loop_var: _wirelog_server
    label: "{{ _wirelog_server.name }}"
  when: not ansible_check_mode
  tags: [clients, vllm]
