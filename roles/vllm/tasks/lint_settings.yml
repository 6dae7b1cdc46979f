---
- name: Point out misspelt variables
  ansible.builtin.debug:
    msg: "{{ _vllm_misspelt }}"
  when: _vllm_misspelt is truthy
  vars:
    _vllm_misspelt: >-
      {{ query('ansible.builtin.varnames', '^vllm_')
         | dgxlens_misspellings(lookup('ansible.builtin.file', '../defaults/main.yml') | from_yaml | list) }}

# Settings that are made from the host's facts have to wait for the second gate.
- name: Lint the settings under every profile
  ansible.builtin.set_fact:
    _vllm_verdict: "{{ _vllm_settings | dgxlens_lint }}"
  when: vllm_managed | bool and _vllm_settings | to_json is defined

- name: Stop at the gate
  ansible.builtin.import_tasks: stop.yml
  when: not _vllm_verdict.passed | default(true)
