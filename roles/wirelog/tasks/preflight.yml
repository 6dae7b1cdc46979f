---
# The filters refuse a bad value here, where no_log does not hide why.
- name: Check the addresses and the keys
  ansible.builtin.assert:
    that:
      - _wirelog_listen is sequence
      - _wirelog_upstream_key is string
      - _wirelog_tls is string
      - wirelog_allowed_networks | dgxlens_networks is sequence
      - wirelog_api_keys | dgxlens_key_lines is sequence
      - wirelog_public_name is match('[\w.:-]+$')
    fail_msg: wirelog_public_name must be a host name or an IP address, without http:// or a port.
    quiet: true

- name: Check the limits
  ansible.builtin.assert:
    that:
      - wirelog_retention_days | int >= 0
      - wirelog_max_size | string is match('(?i)[0-9.]+ ?([kmgt]i?)?b?$')
    fail_msg: Set wirelog_retention_days to a number of days, and wirelog_max_size as in 20GB.
    quiet: true

- name: Claim the ports
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _wirelog_service }}"
