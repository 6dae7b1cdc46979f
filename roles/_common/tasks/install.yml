---
- name: Pull the image of {{ _common_service.name }}
  ansible.builtin.command:
    argv:
      - sh
      - -c
      - docker image inspect --format=present "$0" 2>/dev/null || docker pull --quiet "$0"
      - "{{ _common_service.image }}"
  register: _common_pull
  changed_when: _common_pull.stdout != 'present'
  when: _common_service.image not in _common_host.docker.images

- name: Make the folders of {{ _common_service.name }}
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.uid | default(0) | string }}"
    group: "{{ item.uid | default(0) | string }}"
    mode: "{{ item.mode | default('0700') }}"
  loop: "{{ _common_service.folders | default([]) }}"
  loop_control:
    label: "{{ item.path }}"
