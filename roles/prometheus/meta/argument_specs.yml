---
argument_specs:
  main: &main
    short_description: Run Prometheus, with the scrape targets and the alert rules
    options:
      prometheus_image:
        type: str
        description: Prometheus's image.
      prometheus_port:
        type: int
        description: Prometheus's port, on loopback.
      prometheus_retention_days:
        type: int
        description: How long metrics are kept.
  preflight: *main
