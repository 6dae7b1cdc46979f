---
- name: Write the alert rules
  ansible.builtin.copy:
    src: alerts.yml
    dest: /etc/dgxlens/prometheus/alerts.yml
    mode: "0644"
    validate: "{{ _prometheus_promtool }} check rules /candidate.yml"

- name: Write Prometheus's config
  ansible.builtin.template:
    src: prometheus.yml.j2
    dest: /etc/dgxlens/prometheus/prometheus.yml
    mode: "0644"
    validate: "{{ _prometheus_promtool }} check config /candidate.yml"
