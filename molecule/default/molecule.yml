---
# Runs playbooks/site.yml on the test host of tools/testhost. Needs root.
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
      display_skipped_hosts: false
      interpreter_python: auto_silent
    ssh_connection:
      pipelining: true
  env:
    ANSIBLE_ROLES_PATH: ${MOLECULE_PROJECT_DIRECTORY}/roles
    DGXLENS_STATE: ${HOME}/.cache/dgxlens-test/host/state/controller
    HF_TOKEN: hf_theTestHostsToken0123456789
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${HOME}/.cache/dgxlens-test/host/inventory.yml
  playbooks:
    converge: ../../playbooks/site.yml
prerun: false
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
