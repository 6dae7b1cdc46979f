---
argument_specs:
  main: &main
    short_description: Run Grafana, with its data source and dashboard
    options:
      grafana_image:
        type: str
        description: Grafana's image.
      grafana_port:
        type: int
        description: Grafana's port, on `wirelog_listen_address`.
  preflight: *main
