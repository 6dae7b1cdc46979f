---
# Such a URL is often its own password, so it stays out of the config and of --diff.
- name: Store the webhook's URL
  ansible.builtin.copy:
    content: "{{ alertmanager_webhook_url | dgxlens_secret('alertmanager_webhook_url') }}"
    dest: /etc/dgxlens/alertmanager/webhook-url
    owner: "{{ _alertmanager_uid | string }}"
    mode: "0600"
  no_log: true

- name: Write Alertmanager's config
  ansible.builtin.template:
    src: alertmanager.yml.j2
    dest: /etc/dgxlens/alertmanager/alertmanager.yml
    mode: "0644"
    validate: >-
      docker run --rm --network none --entrypoint amtool --volume %s:/candidate.yml:ro
      {{ alertmanager_image | quote }} check-config /candidate.yml
