---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml
  when: _vllm_notes is not defined
  tags: [preflight]

- name: Stop for a server that can be neither watched nor taken over
  ansible.builtin.fail:
    msg: "{{ _vllm_problems | join('\n') }}"
  when: _vllm_problems is truthy
  tags: [preflight]

- name: Install
  ansible.builtin.import_tasks: install.yml
  tags: [install]

- name: Configure and run
  ansible.builtin.import_tasks: run.yml
  tags: [configure, run]

- name: Conclude
  ansible.builtin.import_tasks: conclude.yml
  when: not _vllm_concludes_later | default(false)
