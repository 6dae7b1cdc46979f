---
# `make deploy HOST=ops@spark` needs no entry here. List hosts to deploy without naming them.
gpu_hosts:
  hosts:
    # spark:
    #   ansible_host: spark.example.ts.net
    #   ansible_user: ops
