"""Languages that configs are written in, with nothing about vLLM in them.

YAML, JSON and JSON5 become a *tree* of nodes. Command lines become *words*, after *variables* are
put in. Jinja is rendered in a sandbox. Everything that comes out is `Text`, and knows its place.
"""
