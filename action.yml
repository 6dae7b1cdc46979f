name: dgxlens lint
description: Check vLLM and client configs, and annotate the pull request with what is wrong.

inputs:
  paths:
    description: Files and folders, one on each line.
    default: .
  strict:
    description: Fail on warnings too.
    default: "false"
  vllm-version:
    description: The vLLM release, whatever the files say.
    default: ""
  model:
    description: The model, where the files do not tell it.
    default: ""

runs:
  using: composite
  steps:
    - name: Install dgxlens
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/dgxlens"
        "$RUNNER_TEMP/dgxlens/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Lint
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        STRICT: ${{ inputs.strict }}
        VLLM_VERSION: ${{ inputs.vllm-version }}
        MODEL: ${{ inputs.model }}
      run: |
        mapfile -t paths < <(grep . <<<"$PATHS")
        options=(--format github)
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        if [ -n "$VLLM_VERSION" ]; then options+=(--vllm-version "$VLLM_VERSION"); fi
        if [ -n "$MODEL" ]; then options+=(--model "$MODEL"); fi
        "$RUNNER_TEMP/dgxlens/bin/dgxlens" lint "${options[@]}" -- "${paths[@]}"
