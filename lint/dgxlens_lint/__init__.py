"""The vLLM config linter."""
