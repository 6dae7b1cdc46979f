---
- name: Lint the exact arguments
  ansible.builtin.set_fact:
    _vllm_verdict: "{{ _vllm_settings | dgxlens_lint(_common_host) }}"

- name: Stop at the gate
  ansible.builtin.import_tasks: stop.yml
  when: not _vllm_verdict.passed

# Both filters refuse a bad value here, where no_log does not hide why.
- name: Check the token and the environment
  ansible.builtin.set_fact:
    _vllm_notes: "{{ [_vllm_verdict.report] | select }}"
  when: [_vllm_token is string, vllm_environment | dgxlens_environment_lines is sequence]

- name: Claim the port
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _vllm_service }}"
