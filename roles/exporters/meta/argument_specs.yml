---
argument_specs:
  main: &main
    short_description: Run the node exporter and the GPU exporter
    options:
      exporters_node_image:
        type: str
        description: The node exporter's image.
      exporters_node_port:
        type: int
        description: The node exporter's port, on loopback.
      exporters_gpu_port:
        type: int
        description: The GPU exporter's port, on loopback. dcgm-exporter often holds 9400.
  preflight: *main
