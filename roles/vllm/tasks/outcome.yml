---
- name: Say how it went
  ansible.builtin.debug:
    msg: "{{ _vllm_rollout.report }}"
  when: _vllm_rollout.report is truthy and _vllm_rollout.ok

- name: Keep a doubt for the summary
  ansible.builtin.set_fact:
    _vllm_notes: "{{ _vllm_notes | default([]) + [_vllm_rollout.report] }}"
  when: _vllm_rollout.ok and _vllm_rollout.in_doubt

- name: Note a deploy that nothing has proved
  ansible.builtin.set_fact:
    _vllm_unverified: true
  when: _vllm_rollout.lacks_proof | default(false)

# The play fails later, once the client settings agree with what now serves.
- name: Keep a failure for the end
  ansible.builtin.set_fact:
    _vllm_failure: "{{ _vllm_rollout }}"
  when: not _vllm_rollout.ok
