---
- name: Look for hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Remove the services and keep their data
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  become: true
  gather_facts: false
  vars:
    _common_only: "{{ teardown_server | default('') }}"
  tasks:
    - name: Remove the services
      ansible.builtin.import_role: {name: _common, tasks_from: remove}

    - name: Stop this machine's commands from asking them
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ inventory_hostname | dgxlens_records_to_remove(_common_only) }}"
      delegate_to: localhost
      vars:
        ansible_become: false

    - name: Say what remains
      ansible.builtin.debug:
        msg: |-
          {% if not _common_only %}
          The services are gone. These remain, and the next deploy takes them up again:
            /var/lib/dgxlens  the wire log, metrics, dashboards and weights
            /etc/dgxlens      settings, keys and passwords
            /opt/dgxlens      the sidecar's code
            Docker and the images
          On this machine, its keys and client settings remain in
            {{ inventory_hostname | dgxlens_host_folder }}
          {% elif _common_removed %}
          The server {{ _common_only }} is gone, and its log and keys remain. Take it out of
          vllm_instances and deploy, or Prometheus will miss it.
          {% else %}
          This host has no server called {{ _common_only }}. Nothing was removed.
          {% endif %}
      when: not ansible_check_mode
