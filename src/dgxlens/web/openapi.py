"""Operations ▶ their OpenAPI 3.1 description."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from dgxlens import __version__
from dgxlens.operations.dispatch import HOLDERS, PREFIX, Operation
from dgxlens.web.problems import Problem

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ABOUT = (
    "The API of a dgxlens sidecar. Within v1, routes and fields are added and never taken away."
    " Times are RFC 3339, with a zone."
)


def described(operations: Sequence[Operation[Any, Any]]) -> Schema:
    every = [Problem, *(shape for op in operations for shape in (op.request, op.response))]
    shapes = [shape for shape in dict.fromkeys(every) if shape not in (bytes, Path)]
    schemas, components = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    schema_of = dict(zip(shapes, schemas, strict=True))
    paths: dict[str, Schema] = {}
    for op in operations:
        operation = _operation(op, schema_of, components)
        paths.setdefault(PREFIX + op.path, {})[op.method.lower()] = operation
    problem = {"application/json": {"schema": schema_of[Problem]}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "dgxlens", "version": __version__, "description": _ABOUT},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": {"description": "The cause and the fix.", "content": problem}},
            "schemas": _those_used(components, [paths, problem]),
        },
    }


def _operation(op: Operation[Any, Any], schema_of: dict[Any, Schema], components: Schema) -> Schema:
    answer = {"schema": schema_of[op.response]} if op.response in schema_of else {}
    words = re.findall(r"[a-z0-9]+", f"{op.method.lower()} {op.path}")
    operation: Schema = {
        "operationId": "_".join(words),
        "summary": op.summary,
        "description": f"Needs {HOLDERS[op.needs]}.",
        "x-needs": op.needs.value,
        "tags": [words[1]],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in op.path_fields
        ],
        "responses": {
            "200": {"description": "Done.", "content": {op.media_type: answer}},
            "default": {"$ref": "#/components/responses/Problem"},
        },
    }
    fields = components[_name_in(schema_of[op.request])]
    for name in op.path_fields:
        fields["properties"].pop(name, None)
    fields["required"] = [name for name in fields["required"] if name not in op.path_fields]
    if op.has_body:
        content = {"application/json": {"schema": schema_of[op.request]}}
        operation["requestBody"] = {"required": bool(fields["required"]), "content": content}
    else:
        operation["parameters"] += _in_query(fields)
    return operation


def _in_query(fields: Schema) -> list[Schema]:
    required = fields.get("required", ())
    return [
        {"name": name, "in": "query", "required": name in required, "schema": _never_null(schema)}
        for name, schema in fields["properties"].items()
    ]


def _never_null(schema: Schema) -> Schema:
    """A query has no way to say null but to leave the parameter out."""
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    return rest | ({"anyOf": choices} if len(choices) > 1 else next(iter(choices), {}))


def _name_in(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _those_used(components: Schema, roots: list[Any]) -> Schema:
    """A query's own record is spelt out as parameters, and would be left dangling."""
    used: Schema = {}
    while roots:
        text = msgspec.json.encode(roots.pop()).decode()
        for name in set(re.findall(_REFERENCE.format(name=r'([^"]+)'), text)) - used.keys():
            used[name] = components[name]
            roots.append(components[name])
    return dict(sorted(used.items()))
