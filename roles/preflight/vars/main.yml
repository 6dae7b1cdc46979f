---
_preflight_lacks_toolkit: "{{ _common_host.gpus is truthy and not _common_host.docker.has_toolkit }}"
_preflight_folders: [{path: /etc/dgxlens}, {path: /var/lib/dgxlens}]
_preflight_report: >-
  {{ (_preflight_problems | default([]) + [_preflight_result.problems]) | select | join('\n') }}
