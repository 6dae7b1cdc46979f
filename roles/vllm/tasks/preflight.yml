---
- name: Inspect the host
  ansible.builtin.import_role: {name: _common, tasks_from: inspect}

- name: Check the vLLM that is to be installed
  ansible.builtin.import_tasks: gate.yml
  when: vllm_managed | bool

- name: Check the vLLM that is running
  ansible.builtin.import_tasks: sense.yml
  when: not vllm_managed | bool

- name: Show what the linter says
  ansible.builtin.debug:
    msg: "{{ _vllm_notes | join('\n') }}"
  when: _vllm_notes is truthy
