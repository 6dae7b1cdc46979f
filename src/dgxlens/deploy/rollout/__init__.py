"""A deploy that rolls itself back. This package runs on the GPU host, as root.

A *config* is all that makes a server what it is: command, environment, chat template, image, model
revision and client settings. A *rollout* puts one in service. It runs as a systemd unit of its
own, so it ends properly when the play that began it dies. The *journal* holds the rollout, the
config that is live and those that ran before it, so what a reboot cut off can be taken back.

    __main__   the program: an order as JSON in, an answer as JSON out
    commands   what a play asks for, and whether that takes a rollout
    launcher   a rollout's unit: launch it, follow it, cut it short
    stages     fetch, drain, start, verify, rehearse, and roll back
    service    one server's unit and container
    sidecar    the sidecar in front of it, and its verdict
    rehearsal  what the agents' recorded traffic says of a new config
    artifacts  its image and weights
    cluster    a server on several hosts: stage the workers' configs, and check them
    ranks      the unit that keeps those hosts' ranks together; `rank_log` reads their logs
    timer      the unit that verifies between deploys
    survey     what runs, and how it has drifted
    config, unit_file, changes, secrets    plain functions of a config
    journal, history, paths, machine       files and programs of the host

Hosts may have Python 3.10 and nothing but its standard library. `rollout_play` packs this package.
"""
