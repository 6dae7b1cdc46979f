"""What is known about models and vLLM releases, as data.

A *family* is the models that think and call tools in one way: families.toml.
"""

from dgxlens_lint.knowledge._families import Family, Markers, families, family_of

__all__ = ["Family", "Markers", "families", "family_of"]
