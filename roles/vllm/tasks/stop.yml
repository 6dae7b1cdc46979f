---
- name: Refuse the settings
  ansible.builtin.import_role: {name: _common, tasks_from: refuse}
  vars:
    _common_report: "{{ _vllm_verdict.report }}"
    _common_refusal: The lint gate stopped this deploy. The cause and the fix are just above.
