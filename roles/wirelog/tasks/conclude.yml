---
- name: Stop if a sidecar did not pass a request on to vLLM
  ansible.builtin.fail:
    msg: >-
      {{ _wirelog_unserved.url }} gave no model: {{ _wirelog_unserved.problem }}.
      See `journalctl -u 'dgxlens-wirelog*'` on the host. In a play of your own, list the role
      vllm before wirelog.
  vars:
    _wirelog_unserved: "{{ _wirelog_summaries | selectattr('problem') | first }}"
  when: _wirelog_summaries | default([]) | selectattr('problem') is any
  tags: [always]
