---
argument_specs:
  main: &main
    short_description: Run Alertmanager
    options:
      alertmanager_image:
        type: str
        description: Alertmanager's image.
      alertmanager_port:
        type: int
        description: Alertmanager's port, on loopback.
      alertmanager_webhook_url:
        type: str
        no_log: true
        description: Where alerts are posted. Without it they reach no one.
  preflight: *main
