---
- name: Roll back to the last settings that passed
  dgxlens_rollout:
    order:
      do: roll-back
      server: "{{ _vllm_only_server | default('') }}"
  register: _vllm_rollout

- name: Note how it went
  ansible.builtin.import_tasks: outcome.yml
