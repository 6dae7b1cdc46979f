---
- name: Look for hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Remove the services
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  become: true
  gather_facts: false
  vars:
    _common_only: "{{ teardown_server | default('') }}"
    _teardown_purges: "{{ teardown_purge | default(false) | bool }}"
    _teardown_paths: "{{ inventory_hostname | dgxlens_paths_to_remove(_common_only, _teardown_purges) }}"
  tasks:
    - name: Ask before anything is deleted
      when: _teardown_purges and not teardown_confirmed | default(false) | bool and not ansible_check_mode
      block:
        - name: Ask
          ansible.builtin.pause:
            prompt: |-
              On {{ ansible_play_hosts | join(', ') }} this deletes the wire log, the keys and all else in
                {{ _teardown_paths.there | join(', ') }}
              and this machine's copies of those keys. It cannot be undone. Type yes to go on
          register: _teardown_answer
        - name: Stop without a yes
          ansible.builtin.fail:
            msg: Nothing was removed. With no terminal to ask on, add --yes after --purge.
          when: _teardown_answer.user_input | default('') != 'yes'

    - name: Keep the GPU for the containers that stay
      ansible.builtin.import_role: {name: _common, tasks_from: keep_gpus}

    - name: Remove the services
      ansible.builtin.import_role: {name: _common, tasks_from: remove}

    - name: Remove the folder of their drop-ins
      ansible.builtin.file:
        path: /etc/systemd/system/dgxlens-.service.d
        state: absent
      when: not _common_only

    # The top of each may be a link to another disk, or its mount point. Nothing below is followed.
    - name: Delete the data
      ansible.builtin.command:
        argv: [sh, -c, 'find -H "$0" -xdev -mindepth 1 -delete && { rmdir "$0"; true; }', "{{ item }}"]
        removes: "{{ item }}"
      loop: "{{ _teardown_paths.there }}"

    - name: Stop this machine's commands from asking them
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ _teardown_paths.here }}"
      delegate_to: localhost
      vars:
        ansible_become: false

    - name: Say what remains
      ansible.builtin.debug:
        msg: |-
          {% if _teardown_purges %}
          {{ 'The server ' ~ _common_only ~ ' and its' if _common_only else 'The services and their' }} data are gone.
          Docker, the images, and any weights and backups that lie elsewhere remain.
          {% elif not _common_only %}
          The services are gone. These remain, until `dgxlens teardown --purge`:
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
      tags: [summary]
