---
# In a play that lists vllm before this role, a first deploy had no sidecar to verify through.
- name: Verify what has not been
  ansible.builtin.import_role: {name: vllm, tasks_from: verify_pending}
  tags: [run]

- name: Write the client settings, also after a rollback
  ansible.builtin.import_tasks: clients.yml

- name: Stop if vLLM did not pass
  ansible.builtin.import_role: {name: vllm, tasks_from: conclude}

- name: Stop if clients do not get through
  ansible.builtin.import_tasks: conclude.yml
