- id: dgxlens-lint
  name: dgxlens lint
  description: Check vLLM and client configs.
  language: python
  entry: dgxlens lint
  # A change to one file can break another, so the whole repository is linted.
  args: [.]
  pass_filenames: false
