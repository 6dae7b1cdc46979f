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
  hosts: gpu_hosts
  become: true
  any_errors_fatal: true
  tags: [always]
  tasks:
    - name: Check vLLM's settings
      ansible.builtin.import_role: {name: vllm, tasks_from: preflight}
    - name: Check the sidecar's settings
      ansible.builtin.import_role: {name: wirelog, tasks_from: preflight}
    - name: Check the exporters' settings
      ansible.builtin.import_role: {name: exporters, tasks_from: preflight}
    - name: Check Prometheus's settings
      ansible.builtin.import_role: {name: prometheus, tasks_from: preflight}
    - name: Check Alertmanager's settings
      ansible.builtin.import_role: {name: alertmanager, tasks_from: preflight}
    - name: Check Grafana's settings
      ansible.builtin.import_role: {name: grafana, tasks_from: preflight}
    - name: Check the host against them
      ansible.builtin.import_role: {name: preflight, tasks_from: preflight}

- name: Provision
  hosts: gpu_hosts
  become: true
  gather_facts: false
  roles:
    - {role: preflight, tags: [docker]}
    - {role: vllm, tags: [vllm]}
    - {role: wirelog, tags: [wirelog]}
    - {role: exporters, tags: [exporters]}
    - {role: prometheus, tags: [prometheus]}
    - {role: alertmanager, tags: [alertmanager]}
    - {role: grafana, tags: [grafana]}
  post_tasks:
    - name: Say where everything is
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'summary.txt.j2') }}"
      when: _wirelog_live is defined
      tags: [always]
