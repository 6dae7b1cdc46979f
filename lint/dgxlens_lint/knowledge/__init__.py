"""What is known about models and vLLM releases, as data.

A *family* is the models that think and call tools in one way: families.toml. What a *release* does
was either *measured* by tools/knowledge (measured/, read by `releases`) or *reported* by others
(reported.toml, read by `reported`).
"""

from dgxlens_lint.knowledge._families import Family, Markers, families, family_of

__all__ = ["Family", "Markers", "families", "family_of"]
