"""What is known about models and vLLM releases, as data.

A *family* is the models that think and call tools in one way: families.toml. What a *release* does
was either *measured* by tools/knowledge (measured/, read by `releases`) or *reported* by others
(reported.toml, read by `reported`). What each has of models and methods was read in its *source*
(sources.json, read by `sources`).

The measurements show what vLLM does with a given output of Gemma 4, and not how often the model
writes it. Other families' thinking faults follow from their parsers' source, and were not run.
"""

from dgxlens_lint.knowledge._families import (
    Family,
    Markers,
    architectures_of,
    families,
    family_inferred,
    family_of,
    family_with,
)

__all__ = [
    "Family",
    "Markers",
    "architectures_of",
    "families",
    "family_inferred",
    "family_of",
    "family_with",
]
