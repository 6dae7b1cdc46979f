---
# The preflight role checks the claims of all services together.
- name: Claim the ports of {{ _common_service.name }}
  ansible.builtin.set_fact:
    _common_claims: >-
      {{ _common_claims | default({}) | combine({_common_service.name: _common_service.ports}) }}
  when: _common_service.name not in _common_claims | default({})
