---
- name: Claim the port
  ansible.builtin.import_role: {name: _common, tasks_from: claim}
  vars:
    _common_service: "{{ _alertmanager_service }}"

- name: Check the webhook's URL
  ansible.builtin.fail:
    msg: alertmanager_webhook_url must begin with http:// or https:// and hold no space.
  when: alertmanager_webhook_url is truthy and alertmanager_webhook_url is not match('https?://\S+$')
