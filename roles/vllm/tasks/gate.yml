---
- name: Stop at the gate
  ansible.builtin.include_role: {name: _common, tasks_from: refuse}
  vars:
    _common_report: "{{ _vllm_gate.report }}"
    _common_refusal: The lint gate stopped this deploy. The cause and the fix are just above.
  when: not _vllm_gate.passed | default(true)
