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
      port: "{{ _wirelog_ssh.port }}"
      private_key: "{{ _wirelog_ssh.key | expanduser | realpath if _wirelog_ssh.key else none }}"
      ssh_arguments: "{{ _wirelog_ssh.common or '' }} {{ _wirelog_ssh.extra or '' }}"
  vars:
    # As Ansible itself resolves them, from the inventory, its command line or its config.
    _wirelog_ssh: >-
      {{ dict(['port', 'key', 'common', 'extra'] | zip(query(
           'ansible.builtin.config', 'port', 'private_key_file', 'ssh_common_args', 'ssh_extra_args',
           plugin_type='connection', plugin_name='ssh'))) }}

- name: Keep what `dgxlens log` needs on the controller
  ansible.builtin.import_role: {name: _common, tasks_from: keep}
  vars:
    _common_files:
      host.json: "{{ _wirelog_record | to_nice_json }}"
      admin-token: "{{ _wirelog_admin_token.value }}"
