---
- name: Look for hosts
  ansible.builtin.import_playbook: require_hosts.yml

- name: Look for settings that Ansible passes over
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  gather_facts: false
  any_errors_fatal: true
  tags: [always]
  tasks:
    - name: Stop for a file of variables that is never read
      ansible.builtin.fail:
        msg: "{{ _site_hidden | join(' ') }}"
      vars:
        _site_hidden: "{{ ansible_inventory_sources | dgxlens_hidden_files(inventory_hostname, group_names) }}"
      when: _site_hidden is truthy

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
    _site_watches: "{{ 'monitoring_hosts' in group_names or not (groups.get('monitoring_hosts') or _site_works) }}"
    _site_works: &is_a_worker "{{ _common_host.cluster.rank | default(0) > 0 }}"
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

# Nothing that serves is touched here. A worker starts its rank when its head's vLLM starts.
- name: Prepare the workers of each cluster
  hosts: gpu_hosts
  any_errors_fatal: true
  become: true
  gather_facts: false
  vars:
    _site_works: *is_a_worker
  pre_tasks:
    - name: Pass over the other hosts
      ansible.builtin.meta: end_host
      when: not _site_works
      tags: [always]
  roles:
    - {role: preflight, tags: [docker]}
    - {role: vllm, tags: [vllm]}
  tasks:
    - name: Ship the code of the GPU exporter
      ansible.builtin.import_role: {name: wirelog, tasks_from: install}
      tags: [exporters]
    - name: Provision the exporters
      ansible.builtin.import_role: {name: exporters}
      tags: [exporters]

# The first host that does not pass is the last, and those after it go on serving what they had.
- name: Provision the GPU hosts, one at a time
  hosts: gpu_hosts
  serial: 1
  any_errors_fatal: true
  become: true
  gather_facts: false
  vars:
    _vllm_concludes_later: true
    _wirelog_comes_before_vllm: true
    _site_works: *is_a_worker
  pre_tasks:
    - name: Pass over a cluster's workers
      ansible.builtin.meta: end_host
      when: _site_works
      tags: [always]
    - name: Note that an earlier host did not pass
      ansible.builtin.set_fact:
        _site_is_spared: true
      when: >-
        groups.gpu_hosts | map('extract', hostvars, '_vllm_failure') | select('defined') is any
        or groups.gpu_hosts | map('extract', hostvars, '_vllm_unverified') | select('defined') is any
      tags: [always]
    - &spare
      name: Leave this host as it is
      ansible.builtin.meta: end_host
      when: _site_is_spared is defined
      tags: [always]
  roles:
    - {role: preflight, tags: [docker]}
    # Before vLLM, which is drained and verified through it.
    - {role: wirelog, tags: [wirelog]}
    - {role: vllm, tags: [vllm]}
  tasks:
    - name: Write the client settings, also after a rollback
      ansible.builtin.import_role: {name: wirelog, tasks_from: clients}
      tags: [wirelog]
    # A failure that was not rolled back, as on a first deploy, is what most needs its monitoring.
    - name: Stop if the new settings are not in service
      ansible.builtin.import_role: {name: vllm, tasks_from: conclude}
      when: _vllm_failure.result | default('') != 'failed'
      tags: [always]
    - name: Stop if clients do not get through
      ansible.builtin.import_role: {name: wirelog, tasks_from: conclude}
      when: _vllm_failure is not defined
    - name: Provision the exporters
      ansible.builtin.import_role: {name: exporters}
      tags: [exporters]

- name: Provision the monitoring
  hosts: "{{ ['gpu_hosts', 'monitoring_hosts'] | select('in', groups) }}"
  become: true
  gather_facts: false
  vars: *duties
  tasks:
    - *spare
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
    - name: Leave the rest to its head
      ansible.builtin.meta: end_host
      when: _site_works and not _site_watches
      tags: [always]
    - name: Provision each host that watches
      when: _site_watches
      block:
        # First, since Prometheus waits a minute before it sends again what nobody took.
        - name: Provision Alertmanager
          ansible.builtin.import_role: {name: alertmanager}
          tags: [alertmanager]
        - name: Provision Prometheus
          ansible.builtin.import_role: {name: prometheus}
          tags: [prometheus]
    - name: Provision Grafana, or remove it where another host watches
      ansible.builtin.import_role: {name: grafana}
      tags: [grafana]
    - name: Say where everything is
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'summary.txt.j2') }}"
      when: not ansible_check_mode
      tags: [always, summary]

- name: Fail for a server that did not pass
  hosts: gpu_hosts
  gather_facts: false
  tags: [always]
  tasks:
    - name: Stop if vLLM failed
      ansible.builtin.import_role: {name: vllm, tasks_from: conclude}
    - name: Stop if vLLM is unverified
      when: _vllm_unverified is defined
      block:
        - name: Tell `dgxlens deploy`, whose exit status says so
          ansible.builtin.file:
            path: "{{ lookup('ansible.builtin.env', 'DGXLENS_UNVERIFIED_FILE') }}"
            state: touch
            mode: "0600"
          delegate_to: localhost
          vars:
            ansible_become: false
          when: lookup('ansible.builtin.env', 'DGXLENS_UNVERIFIED_FILE') is truthy
        - name: Say so
          ansible.builtin.fail:
            msg: >-
              The new settings are in service, but the probes proved nothing, so no later host was
              touched. Deploy again to probe once more, or set vllm_verify: report to go on without proof.
