---
- name: Generate the API key
  dgxlens_secret:
    path: /etc/dgxlens/wirelog/api-key
    uid: "{{ _wirelog_uid }}"
  register: _wirelog_api_key
  no_log: true

- name: Generate the admin token
  dgxlens_secret:
    path: /etc/dgxlens/wirelog/admin-token
    uid: "{{ _wirelog_uid }}"
  register: _wirelog_admin_token
  no_log: true

- name: Write the keys
  ansible.builtin.copy:
    content: "{{ item.value }}\n"
    dest: /etc/dgxlens/wirelog/{{ item.key }}
    owner: "{{ _wirelog_uid | string }}"
    mode: "0600"
  loop: "{{ _wirelog_key_files | dict2items }}"
  vars:
    _wirelog_key_files:
      keys: "{{ _wirelog_keys | dgxlens_key_lines | join('\n') }}"
      upstream-key: "{{ _wirelog_upstream_key }}"
      tls.pem: "{{ _wirelog_tls }}"
    _wirelog_keys: "{{ {'default': _wirelog_api_key.value} | combine(wirelog_api_keys) }}"
  no_log: true

- name: Write the sidecar's arguments
  ansible.builtin.template:
    src: arguments.j2
    dest: /etc/dgxlens/wirelog/arguments
    mode: "0644"
    validate: >-
      docker run --rm --network none --volume %s:/candidate:ro
      {{ _wirelog_service.options | join(' ') }} {{ wirelog_image | quote }}
      python3 -m dgxlens proxy @/candidate --check

# Rendered here: in a delegated task the connection's variables would be the controller's.
- name: Note the way to this host
  ansible.builtin.set_fact:
    _wirelog_record:
      name: "{{ inventory_hostname }}"
      admin_port: "{{ wirelog_admin_port | int }}"
      connection: "{{ ansible_connection }}"
      address: "{{ ansible_host | default(inventory_hostname) }}"
      user: "{{ _common_host.login }}"
      port: "{{ ansible_port | default(none) }}"
      private_key: "{{ _wirelog_ssh_key | expanduser | realpath if _wirelog_ssh_key else none }}"
      ssh_arguments: >-
        {{ ansible_ssh_common_args | default('', true) }} {{ ansible_ssh_extra_args | default('', true) }}
  vars:
    _wirelog_ssh_key: "{{ ansible_ssh_private_key_file | default(ansible_private_key_file) | default('') }}"

- name: Keep what `dgxlens log` needs on the controller
  ansible.builtin.import_role: {name: _common, tasks_from: keep}
  vars:
    _common_files:
      host.json: "{{ _wirelog_record | to_nice_json }}"
      admin-token: "{{ _wirelog_admin_token.value }}"
