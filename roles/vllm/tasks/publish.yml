---
- name: Make the folder for what is live
  ansible.builtin.file:
    path: /var/lib/dgxlens/live
    state: directory
    mode: "0755"

- name: Record what is live
  ansible.builtin.copy:
    content: "{{ _vllm_deployment | to_nice_json }}\n"
    dest: /var/lib/dgxlens/live/deployment.json
    mode: "0644"
