---
- name: Look for hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Remove the services and keep their data
  hosts: gpu_hosts
  become: true
  gather_facts: false
  tasks:
    # The sidecar goes before vLLM, so that open streams can finish.
    - name: Remove the services
      ansible.builtin.import_role: {name: _common, tasks_from: remove}
      vars:
        _common_names:
          [alertmanager, grafana, prometheus, gpu-exporter, node-exporter, wirelog, vllm]

    - name: Stop `dgxlens log` from asking this host
      ansible.builtin.file:
        path: "{{ inventory_hostname | dgxlens_host_folder }}/host.json"
        state: absent
      delegate_to: localhost
      vars:
        ansible_become: false

    - name: Say what remains
      ansible.builtin.debug:
        msg: |-
          The services are gone. These remain, and the next deploy takes them up again:
            /var/lib/dgxlens  the wire log, metrics, dashboards and weights
            /etc/dgxlens      settings, keys and passwords
            Docker and the images
          On this machine, its keys and client settings remain in
            {{ inventory_hostname | dgxlens_host_folder }}
      when: not ansible_check_mode
