---
# Root's alone, so that a host user who happens to share a container's uid gets nothing.
- name: Make the folders for settings and data
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: root
    mode: "0700"
  loop: [/etc/dgxlens, /var/lib/dgxlens]
