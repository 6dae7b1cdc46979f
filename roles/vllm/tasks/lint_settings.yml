---
- name: Look for misspelt variables
  ansible.builtin.set_fact:
    _vllm_misspelt: >-
      {{ query('ansible.builtin.varnames', '^(vllm|wirelog)_') | dgxlens_misspellings(_vllm_known) }}
  vars:
    _vllm_known: >-
      {{ query('ansible.builtin.file', '../defaults/main.yml', '../../wirelog/defaults/main.yml')
         | map('from_yaml') | combine | list }}

- name: Point them out
  ansible.builtin.debug:
    msg: "{{ _vllm_misspelt | join('\n') }}"
  when: _vllm_misspelt is truthy

# Settings that are made from the host's facts have to wait for the second gate.
- name: Lint the settings under every profile
  ansible.builtin.set_fact:
    _vllm_gate: "{{ _vllm_variables | dgxlens_lint_servers }}"
  when: lookup('dgxlens_server_variables', errors='ignore') is mapping

- name: Stop at the gate
  ansible.builtin.import_tasks: gate.yml
