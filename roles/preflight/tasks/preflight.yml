---
- name: Inspect the host
  ansible.builtin.import_role: {name: _common, tasks_from: inspect}
  when: _common_host is not defined

- name: Check the host
  ansible.builtin.set_fact:
    _preflight_result: >-
      {{ _common_host | dgxlens_check_host(
           servers=_preflight_servers | default([]),
           model_sizes=_preflight_model_sizes | default({}),
           services=_preflight_services | default([]),
           listen_address=wirelog_listen_address | default('0.0.0.0'),
           token_given=vllm_hf_token | default('') is truthy,
           may_restart_docker=preflight_may_restart_docker,
           firewall=preflight_firewall | bool,
           skip=preflight_skip | split(',') if preflight_skip is string else preflight_skip) }}

- name: Say what was not checked
  ansible.builtin.debug:
    msg: "{{ _preflight_result.unchecked }}"
  when: _preflight_result.unchecked is truthy

- name: Stop for the host's problems
  ansible.builtin.include_role: {name: _common, tasks_from: refuse}
  vars:
    _common_report: "{{ _preflight_report }}"
    _common_refusal: >-
      The host is not ready. Each problem and its fix are just above.
      A check that is wrong about this host can go in preflight_skip.
  when: _preflight_report is truthy
