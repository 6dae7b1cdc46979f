"""The logic behind the roles, as plain functions that run on the controller.

A *host* is what the inspection found on a machine. The *gate* lints a plan and applies the
*waivers*. *Preflight* lists a host's problems. The *bundle* is the sidecar's code and wheels.

For the roles, to which `filters` hands them:

    servers           a host's variables ▶ a `ServerSpec` for each server
    unmanaged_server  a vLLM that someone else started, to be watched or taken over
    sidecar           its keys, tokens and addresses, checked
    rollout/          runs on the host; `rollout_play` packs it and follows it
    monitoring/       the files of Prometheus and Alertmanager, and the dashboards' upload
    removal           what a teardown removes

For the commands:

    playbooks  runs Ansible in the `foreground`; `revisit` does so on hosts deployed from here
    hosts      those hosts, and how each is reached, through a `tunnel`
    starter    the inventory of `dgxlens init`, after `survey` has taken a first look
    status/    what `dgxlens status` gathers
"""
