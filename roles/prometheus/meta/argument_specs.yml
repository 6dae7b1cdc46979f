---
argument_specs:
  main: &main
    short_description: Run Prometheus, with the scrape targets and the alert rules
    description: >-
      `_prometheus_services` are the containers that it runs on a host that watches. It sets the fact
      `_prometheus_notes` to what the operator should know.
    options:
      prometheus_managed:
        type: bool
        description: >-
          False if you have a Prometheus. The scrape config and the rules are then written on the
          controller.
      prometheus_image:
        type: str
        description: Prometheus's image.
      prometheus_port:
        type: int
        description: Prometheus's port, on loopback.
      prometheus_retention_days:
        type: int
        description: How long metrics are kept.
      prometheus_remote_write:
        type: raw
        description: >-
          A list of Prometheus's own `remote_write` entries. Their passwords, tokens and keys are
          moved to files.
      prometheus_external_labels:
        type: raw
        description: Labels for all that leaves this Prometheus, beside `monitor`.
      prometheus_alertmanager_config:
        type: raw
        description: More Alertmanagers to send to, as a list of Prometheus's own entries.
      alertmanager_managed: {type: bool, description: The alertmanager role's.}
      alertmanager_port: {type: int, description: The alertmanager role's.}
      wirelog_budget: {type: str, description: The wirelog role's.}
      wirelog_public_name: {type: str, description: The wirelog role's.}
  preflight: *main
