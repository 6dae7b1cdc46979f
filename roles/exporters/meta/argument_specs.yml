---
argument_specs:
  main: &main
    short_description: Run the node exporter and a GPU exporter, and count containers' restarts
    description: >-
      `_exporters_services` are the containers that it runs on this host. `_exporters_addresses` has
      each exporter's HOST:PORT by its job, and is empty for one that the host lacks. The entry point
      `variables` gives both without a task.
    options:
      exporters_node_managed:
        type: bool
        description: False uses a node exporter that already runs, on `exporters_node_port`.
      exporters_node_image:
        type: str
        description: The node exporter's image.
      exporters_node_port:
        type: int
        description: The node exporter's port, on loopback.
      exporters_node_collectors:
        type: list
        elements: str
        description: The node exporter's collectors. Leave out `cpufreq`, which hangs it on a Spark (node_exporter#3791).
      exporters_textfile_directory:
        type: str
        description: >-
          Where containers' restarts and OOM kills are written. For your own node exporter, give
          the folder of its textfile collector.
      exporters_gpu_kind:
        type: str
        choices: [nvml, dcgm, existing, none]
        description: >-
          `nvml` is dgxlens's own exporter and `dcgm` is NVIDIA's dcgm-exporter. `existing` uses a
          dcgm-exporter that already runs.
      exporters_gpu_port:
        type: int
        description: The GPU exporter's port, on loopback. dcgm-exporter often holds 9400.
      exporters_gpu_address:
        type: str
        description: >-
          The HOST:PORT that is scraped, as the GPU host reaches it. Set it for an `existing`
          exporter that is not on loopback. It is empty where there is no GPU exporter.
      exporters_dcgm_image:
        type: str
        description: dcgm-exporter's image.
      wirelog_image: {type: str, description: The wirelog role's.}
  preflight: *main
