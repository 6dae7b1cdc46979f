---
- name: Remove an Alertmanager that an earlier deploy ran here
  when: "'dgxlens-alertmanager.service' in _common_host.units"
  block:
    - name: Remove the service
      ansible.builtin.include_role: {name: _common, tasks_from: remove}
      vars:
        _common_names: [alertmanager]
    - name: Stop `dgxlens alert test` from asking it
      ansible.builtin.file:
        path: "{{ inventory_hostname | dgxlens_host_folder }}/alertmanager.json"
        state: absent
      delegate_to: localhost
      vars:
        ansible_become: false
