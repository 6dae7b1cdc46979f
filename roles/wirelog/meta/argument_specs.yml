---
argument_specs:
  main: &main
    short_description: Run the wire-logging sidecar, and write the client settings
    options:
      wirelog_image:
        type: str
        description: An image with Python 3.13, for the sidecar and the GPU exporter.
      wirelog_listen_address:
        type: str
        description: The IP address on which the sidecar and Grafana listen.
      wirelog_public_name:
        type: str
        description: >-
          The name by which agents and people reach the host. By default the address that Ansible
          connects to.
      wirelog_other_names:
        type: list
        elements: str
        description: More names by which people open the page. It refuses names that it is not told.
      wirelog_port:
        type: int
        description: The port for agents.
      wirelog_admin_port:
        type: int
        description: The port of the page, the API and the metrics.
      wirelog_hold_seconds:
        type: int
        description: How long a request may [wait for a planned restart](../upgrade.md). With 0 it gets 503 at once.
      wirelog_api_keys:
        type: dict
        no_log: true
        description: >-
          More keys, as `NAME: KEY`. The name is the client in the log. One called `default` is
          generated.
      wirelog_read_tokens:
        type: dict
        no_log: true
        description: "More tokens that can only query, as `NAME: TOKEN`. One called `reader` is generated."
      wirelog_operator_tokens:
        type: dict
        no_log: true
        description: More tokens that can also replay and work incidents. One called `operator` is generated.
      wirelog_rotate:
        type: raw
        description: >-
          For one run, after `-e`: the [generated secrets](../security.md) to replace, such as
          `api-key` or `read-token`, or `all`.
      wirelog_upstream_key:
        type: str
        no_log: true
        description: The API key of a hand-started vLLM, if it has one.
      wirelog_upstreams:
        type: dict
        no_log: true
        description: >-
          [Further upstreams](../agents.md) by name, each with `url` and optionally `key`. Without a `key`, agents send
          the provider's key as usual, and their own in `X-Dgxlens-Key`.
      wirelog_upstream_ca:
        type: str
        description: A PEM file on the controller with more certificates to trust for those.
      wirelog_prices:
        type: dict
        description: "Your own prices by upstream, [as in the file of `--prices`](commands.md#proxy)."
      wirelog_allowed_networks:
        type: list
        elements: str
        description: If set, agents must come from one of these networks or the host itself.
      wirelog_tls_cert:
        type: str
        description: A PEM file on the controller. With it, agents connect over HTTPS.
      wirelog_tls_key:
        type: str
        description: That certificate's key, as a PEM file that may be in a vault.
      wirelog_record:
        type: list
        elements: str
        description: If set, only these clients are logged. Each is a key's name or a network.
      wirelog_no_record:
        type: list
        elements: str
        description: Clients that are never logged.
      wirelog_no_bodies:
        type: list
        elements: str
        description: Clients that are logged without their prompts and replies. No detector sees those.
      wirelog_retention_days:
        type: int
        description: How long exchanges are kept. 0 is no limit.
      wirelog_max_size:
        type: str
        description: The most disk that the log may take.
      wirelog_backups_kept:
        type: int
        description: How many [daily backups](../backup.md) without bodies the host keeps. 0 takes none.
      wirelog_backup_dir:
        type: str
        description: A folder on the host, such as a mounted share, for a daily backup with the bodies too.
      wirelog_whole_backups_kept:
        type: int
        description: How many of those it keeps.
      wirelog_budget:
        type: str
        description: Your [error budget](commands.md#budget), a file on the controller. Empty is the shipped one.
      wirelog_otlp_url:
        type: str
        description: An OTLP/HTTP receiver, to which exchanges go as [traces](../monitoring.md).
      wirelog_otlp_headers:
        type: dict
        no_log: true
        description: Headers for that receiver, such as its key.
      wirelog_otlp_content:
        type: bool
        description: Whether those traces hold prompts and replies.
      wirelog_extra_args:
        type: list
        elements: str
        description: More arguments for `dgxlens proxy`, one an item.
      exporters_textfile_directory: {type: str, description: The exporters role's.}
      alertmanager_managed: {type: bool, description: The alertmanager role's.}
      alertmanager_port: {type: int, description: The alertmanager role's.}
      _wirelog_comes_before_vllm:
        type: bool
        description: True leaves verifying and the client settings to the play.
  preflight: *main
  clients:
    short_description: Write the client settings
    description: Sets the facts `_wirelog_summaries` and `_wirelog_notes`, for the play's summary.
    options:
      _wirelog_servers:
        type: list
        elements: dict
        description: >-
          Each with `name`, `suffix`, `address`, `wirelog_port` and `wirelog_admin_port`. By default
          those of the vllm role.
      _wirelog_scheme:
        type: str
        choices: [http, https]
        description: By default it follows `wirelog_tls_cert`.
