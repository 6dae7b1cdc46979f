"""A record's fields and an enum's members, with the comments that stand beside them."""

import inspect
import re
from enum import Enum

from msgspec import Struct
from msgspec import inspect as types

from tools.reference._markdown import table

_PLAIN = {
    types.StrType: "text",
    types.BytesType: "base64",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.DateTimeType: "time",
    types.DictType: "object",
    types.AnyType: "any",
    types.NoneType: "null",
}


def comments(record: type) -> dict[str, str]:
    own = (base for base in reversed(record.__mro__) if base.__module__.startswith("dgxlens"))
    source = "".join(map(inspect.getsource, own))
    found = re.findall(r"^    (\w+)(?::| =) .*?  # (.+)", source, re.MULTILINE)
    return {name: sentence(comment) for name, comment in found}


def members(enum: type[Enum]) -> str:
    said = comments(enum)
    return table(("Value", "Meaning"), ((f"`{one.value}`", said[one.name]) for one in enum))


def fields(record: type[Struct]) -> str:
    said, rows = comments(record), []
    for field in types.type_info(record).fields:
        schema = getattr(field.type, "extra_json_schema", None) or {}
        meaning = said.get(field.name) or sentence(schema.get("description", ""))
        rows.append((f"`{field.name}`", type_name(field.type), meaning))
    return table(("Field", "Type", "Meaning"), rows)


def type_name(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return type_name(kind.type)
        case types.UnionType():
            return " or ".join(map(type_name, kind.types))
        case types.CollectionType():
            return f"list of {type_name(kind.item_type)}"
        case types.TupleType():
            return f"[{', '.join(map(type_name, kind.item_types))}]"
        case types.EnumType():
            return ", ".join(f"`{one.value}`" for one in kind.cls)
        case types.LiteralType():
            return ", ".join(f"`{one}`" for one in kind.values)
        case types.StructType():
            return kind.cls.__name__
    return _PLAIN[type(kind)]


def sentence(words: str) -> str:
    """In JSON's terms."""
    words = re.sub(r"\bNone\b", "`null`", words).removesuffix(".")
    return words and f"{words[0].upper()}{words[1:]}."
