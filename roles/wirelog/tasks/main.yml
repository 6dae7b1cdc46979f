---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  when: _wirelog_checked is not defined
  tags: [preflight]

- name: Install
  ansible.builtin.import_tasks: install.yml
  tags: [install]

- name: Configure
  ansible.builtin.include_tasks:
    file: configure.yml
    apply: {tags: [configure]}
  loop: "{{ _wirelog_servers }}"
  loop_control: &each_server
    loop_var: _wirelog_server
    label: "{{ _wirelog_server.name }}"
  tags: [configure]

- name: Run
  ansible.builtin.include_role:
    name: _common
    tasks_from: run
    apply: {tags: [run]}
  vars:
    _common_service: "{{ _wirelog_service }}"
  loop: "{{ _wirelog_servers }}"
  loop_control: *each_server
  tags: [run]

- name: Schedule backups
  ansible.builtin.include_tasks:
    file: backup.yml
    apply: {tags: [run]}
  loop: "{{ _wirelog_servers }}"
  loop_control: *each_server
  tags: [run]

- name: Verify vLLM, and write the client settings
  ansible.builtin.import_tasks: finish.yml
  when: not _wirelog_comes_before_vllm | default(false)
