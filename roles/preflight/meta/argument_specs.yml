---
argument_specs:
  main: &main
    short_description: Check the host, and install Docker and NVIDIA's container toolkit
    options:
      preflight_skip:
        type: list
        elements: str
        description: >-
          The [checks](#preflights-checks) to leave out.
      preflight_may_restart_docker:
        type: bool
        description: >-
          Install the toolkit even though the restart of Docker stops your containers.
      preflight_toolkit_repository:
        type: str
        description: Where the toolkit comes from, if apt does not know it yet.
      preflight_firewall:
        type: bool
        description: >-
          Close the services' ports with iptables. False opens vLLM and the monitoring to every login
          on the host, and keeps Grafana on loopback.
      preflight_trusted_logins:
        type: list
        elements: str
        description: >-
          Users of the host who may reach Prometheus and Alertmanager, besides root and the group docker.
      preflight_registry:
        type: str
        description: >-
          Your own registry, as `HOST[:PORT][/PATH]`. Images that name no registry are pulled from it,
          under their usual paths, such as `vllm/vllm-openai` and `library/python`.
      preflight_registry_username:
        type: str
        description: The login for that registry, if it asks for one.
      preflight_registry_password:
        type: str
        no_log: true
        description: Its password or token. The host does not keep it.
      wirelog_listen_address: {type: str, description: The wirelog role's.}
      vllm_hf_token: {type: str, no_log: true, description: The vllm role's.}
      _preflight_servers:
        type: list
        elements: dict
        description: The servers that the host must have room for, as the vllm role lists them.
      _preflight_model_sizes:
        type: dict
        description: The GB of each one's weights by its name, where they have been measured.
      _preflight_services:
        type: list
        elements: dict
        description: The other containers whose ports must be free.
      _preflight_problems:
        type: list
        elements: str
        description: Problems that were found elsewhere, to be reported with the host's own.
  preflight: *main
