---
- name: Look for hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Lint the settings, before any connection
  hosts: gpu_hosts
  gather_facts: false
  any_errors_fatal: true
  tags: [always]
  tasks:
    - name: Reject what no host could run
      ansible.builtin.import_role: {name: vllm, tasks_from: lint_settings}

- name: Check every host, before changing any
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  become: true
  any_errors_fatal: true
  tags: [always]
  vars: &duties
    _site_serves: "{{ 'gpu_hosts' in group_names }}"
    _site_watches: "{{ 'monitoring_hosts' in group_names or not groups.get('monitoring_hosts') }}"
  tasks:
    - name: Check what a GPU host is to run
      when: _site_serves
      block:
        - name: Check vLLM's settings
          ansible.builtin.import_role: {name: vllm, tasks_from: preflight}
        - name: Check the sidecar's settings
          ansible.builtin.import_role: {name: wirelog, tasks_from: preflight}
        - name: Check the exporters' settings
          ansible.builtin.import_role: {name: exporters, tasks_from: preflight}
    - name: Check the monitoring
      when: _site_watches
      block:
        - name: Check Prometheus's settings
          ansible.builtin.import_role: {name: prometheus, tasks_from: preflight}
        - name: Check Alertmanager's settings
          ansible.builtin.import_role: {name: alertmanager, tasks_from: preflight}
        - name: Check Grafana's settings
          ansible.builtin.import_role: {name: grafana, tasks_from: preflight}
    - name: Check the host against them
      ansible.builtin.import_role: {name: preflight, tasks_from: preflight}
      vars:
        _preflight_servers: "{{ _vllm_servers if _site_serves else [] }}"
        _preflight_model_sizes: "{{ _vllm_model_sizes }}"
        _preflight_problems: "{{ _vllm_problems }}"
        _preflight_services: >-
          {{ (_exporters_services if _site_serves else [])
             + (_prometheus_services + _alertmanager_services + _grafana_services if _site_watches else []) }}

# The first host that fails ends the playbook, and those after it go on serving what they had.
- name: Provision the GPU hosts, one at a time
  hosts: gpu_hosts
  serial: 1
  any_errors_fatal: true
  become: true
  gather_facts: false
  vars:
    _vllm_concludes_later: true
    _wirelog_comes_before_vllm: true
  roles:
    - {role: preflight, tags: [docker]}
    # Before vLLM, which is drained and verified through it.
    - {role: wirelog, tags: [wirelog]}
    - {role: vllm, tags: [vllm]}
  tasks:
    - name: Write the client settings, also after a rollback
      ansible.builtin.import_role: {name: wirelog, tasks_from: clients}
      tags: [wirelog]
    - name: Stop if vLLM did not pass
      ansible.builtin.import_role: {name: vllm, tasks_from: conclude}
      tags: [always]
    - name: Stop if clients do not get through
      ansible.builtin.import_role: {name: wirelog, tasks_from: conclude}
    - name: Provision the exporters
      ansible.builtin.import_role: {name: exporters}
      tags: [exporters]

- name: Provision the monitoring
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  become: true
  gather_facts: false
  vars: *duties
  tasks:
    - name: Know the sidecar's variables
      ansible.builtin.import_role: {name: wirelog, tasks_from: variables}
    - name: Prepare a host that only watches
      ansible.builtin.include_role:
        name: preflight
        apply: {tags: [docker]}
      when: not _site_serves
      tags: [docker]
    - name: Tell the host that watches what there is to scrape
      ansible.builtin.import_role: {name: prometheus, tasks_from: targets}
      when: _site_serves
      tags: [prometheus]
    - name: Leave the watching to the monitoring host
      when: not _site_watches
      block:
        - name: Remove this host's own Alertmanager
          ansible.builtin.import_role: {name: alertmanager, tasks_from: retire}
          tags: [alertmanager]
        - name: Remove this host's own Prometheus
          ansible.builtin.import_role: {name: prometheus, tasks_from: retire}
          tags: [prometheus]
    - name: Provision each host that watches
      when: _site_watches
      block:
        - name: Provision Prometheus
          ansible.builtin.import_role: {name: prometheus}
          tags: [prometheus]
        - name: Provision Alertmanager
          ansible.builtin.import_role: {name: alertmanager}
          tags: [alertmanager]
    - name: Provision Grafana, or remove it where another host watches
      ansible.builtin.import_role: {name: grafana}
      tags: [grafana]
    - name: Say where everything is
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'summary.txt.j2') }}"
      when: not ansible_check_mode
      tags: [always]
