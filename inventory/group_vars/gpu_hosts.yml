---
# Settings for every GPU host. `dgxlens manual variables` lists them all.

# vllm_model: google/gemma-4-31B-it   # the default suits the host
# vllm_managed: false                 # watch a vLLM that you started yourself
# wirelog_listen_address: 100.64.0.7  # one interface, such as Tailscale's, instead of all
# wirelog_public_name: spark.example.ts.net

# These three must agree, and the gate stops a deploy in which they do not.
vllm_reasoning_parser: auto
vllm_enable_thinking: true
vllm_skip_special_tokens: false
