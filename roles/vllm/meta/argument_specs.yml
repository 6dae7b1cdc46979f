---
# `make generated` writes this from lint/dgxlens_lint/deployment/spec.py.
argument_specs:
  main: &id001
    short_description: Serve a model with vLLM on loopback, behind the lint gate
    description: The entry point `variables` gives `_vllm_servers` and `_vllm_servers_with_secrets`
      without a task, as dgxlens.deploy.servers lists them. After `preflight`, `_vllm_problems`
      says why a hand-started server will not do, and `_vllm_model_sizes` has the GB of each
      server's weights. The facts `_vllm_misspelt` and `_vllm_notes` hold what the operator
      should know, `_vllm_verdicts` a line on each server, and `_vllm_rollout` how the last
      rollout went. `_vllm_failure` is set to one that failed, and `_vllm_unverified` if one
      proved nothing.
    options:
      vllm_managed:
        type: bool
        description: False leaves a hand-started vLLM alone, lints its flags and puts the sidecar
          in front.
      vllm_profile:
        type: str
        description: The [kind of host](#profiles). `auto` chooses from the host's facts.
      vllm_version:
        type: str
        description: The vLLM release. With `vllm_image`, the release inside that image. The
          default is the newest that measured clean and is also reported to work on real hardware.
      vllm_image:
        type: str
        description: '`auto` is the official image of that release.'
      vllm_model:
        type: str
        description: A Hugging Face id, or an absolute path on the host. `auto` is the profile's.
          The parsers follow from the model's name, so keep that in a folder's name.
      vllm_model_revision:
        type: raw
        description: A commit or tag of the model on Hugging Face. `auto` is its main branch.
          The server keeps to the commit that was first fetched.
      vllm_model_size_gb:
        type: raw
        description: The memory that the weights take, for preflight. `auto` is the size of
          their files.
      vllm_served_model_name:
        type: str
        description: The name that clients ask for. It stays when the model changes.
      vllm_reasoning_parser:
        type: raw
        description: '`auto` follows the model''s family; `none` passes no parser.'
      vllm_tool_call_parser:
        type: raw
        description: '`auto` follows the model''s family; `none` turns tool calls off.'
      vllm_enable_thinking:
        type: bool
        description: Goes into the server's defaults and the client settings.
      vllm_skip_special_tokens:
        type: bool
        description: Goes into the client settings and, from vLLM 0.33.0, the server's defaults.
      vllm_chat_template:
        type: raw
        description: '`auto` is the family''s template if the image holds it, else the model''s
          own; `none` is the model''s own. An absolute path outside `/vllm-workspace` is a file
          on the host.'
      vllm_gpus:
        type: raw
        description: The GPUs that vLLM may use, by `nvidia-smi`'s numbers, such as `[0, 1]`.
      vllm_gpu_memory_utilization:
        type: raw
        description: vLLM's share of the GPU's memory. `auto` is the profile's.
      vllm_tensor_parallel_size:
        type: raw
        description: '`auto` is the fewest GPUs that hold the model with room to spare, or all
          if its size is not known.'
      vllm_max_model_len:
        type: raw
        description: '`auto` is the longest context that fits.'
      vllm_port:
        type: int
        description: vLLM's port, on loopback. A rollback does not restore it, so change it
          in a deploy of its own.
      vllm_extra_args:
        type: raw
        description: More arguments for `vllm serve`, as a list or one string. They come last
          and are linted with the rest. A flag that the sidecar or the client settings rely
          on, such as `--port` or `--api-key`, is refused, with the variable to use instead.
      vllm_environment:
        type: raw
        no_log: true
        description: More environment variables for vLLM. They are treated as secrets.
      vllm_start_timeout:
        type: int
        description: Seconds to wait for the model to load.
      vllm_verify:
        type: str
        description: '`enforce` [takes a bad deploy back](../upgrade.md); `report` leaves it
          in place, as when you reproduce a fault on purpose.'
      vllm_rehearse:
        type: str
        description: '`enforce` takes back a deploy that [does worse on the recorded traffic](../upgrade.md);
          `report` leaves it in place; `off` sends nothing.'
      vllm_verify_interval:
        type: int
        description: Seconds between two verifies on the host's timer, which gives way to real
          traffic and rolls nothing back. 0 removes the timer, as for a server that takes no
          chat.
      vllm_drain_timeout:
        type: int
        description: Seconds that open requests get to end before a restart.
      vllm_redeploy:
        type: bool
        description: For one run, after `-e`. True deploys settings that were rolled back by
          hand.
      vllm_take_over:
        type: str
        description: The name of a hand-started container on `vllm_port`. The deploy replaces
          it, and keeps it, stopped, as the rollback target. One that was started with `--rm`
          is refused. Stop any unit of your own that would restart it.
      vllm_lint_waivers:
        type: raw
        description: 'Rules that the gate lets pass, each as `{rule: ID, reason: TEXT}`.'
      vllm_client_configs:
        type: raw
        description: Your clients' config files on the controller, to lint against this server.
      wirelog_port:
        type: int
        description: The wirelog role's.
      wirelog_admin_port:
        type: int
        description: The wirelog role's.
      wirelog_upstream_key:
        type: str
        no_log: true
        description: The wirelog role's.
      vllm_hf_token:
        type: str
        no_log: true
        description: The Hugging Face token. The host keeps it, so later runs need none.
      vllm_hf_cache:
        type: str
        description: A Hugging Face cache on the host. `auto` takes the login user's or root's
          if it holds the model, else `/var/lib/dgxlens/huggingface`.
      vllm_cluster:
        type: str
        description: Hosts that share this name [serve one model together](../hosts.md). The
          first in the inventory is the head. Their settings may differ only in `vllm_environment`
          and `vllm_gpus`. With 2, 4 or 8 hosts each layer is split over all GPUs, and otherwise
          each host gets some of the layers. On their link, the ranks meet at TCP port 29501
          and are watched on UDP port 629.
      vllm_instances:
        type: list
        elements: dict
        no_log: true
        description: '[Several servers on one host](../hosts.md), each with a `name` and the
          variables in which it differs. Each needs its own `vllm_port`, `wirelog_port` and
          `wirelog_admin_port`, and either its own `vllm_gpus` or a share of the memory.'
      preflight_registry:
        type: str
        description: The preflight role's.
      exporters_textfile_directory:
        type: str
        description: The exporters role's.
      wirelog_rotate:
        type: raw
        description: The wirelog role's.
      grafana_rotate:
        type: bool
        description: The grafana role's.
      _vllm_concludes_later:
        type: bool
        description: True leaves a failure to the play, which must import `conclude`.
  preflight: *id001
