"""Secrets as people paste them -> what goes into a file. No message here repeats a value."""

import re
from collections.abc import Mapping

from dgxlens.errors import UserError


def one_word(value: object, variable: str) -> str:
    text = "" if value is None else str(value).strip("\ufeff \t\r\n")
    if not re.fullmatch(r"[!-~]*", text):
        raise UserError(f"{variable} holds a space or a character outside ASCII. Paste it again.")
    return text


def key_lines(keys: Mapping[str, object]) -> list[str]:
    """The sidecar's --keys file."""
    owners: dict[str, str] = {}
    for name, value in keys.items():
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise UserError(
                f"wirelog_api_keys has the name {name!r}. Use letters, digits, dots and dashes."
            )
        key = one_word(value, f"wirelog_api_keys.{name}")
        if not key or key in owners:
            raise UserError(f"wirelog_api_keys.{name} is empty or another name's. Give it its own.")
        owners[key] = name
    return [f"{name} {key}" for key, name in owners.items()]


def environment_lines(environment: Mapping[str, object]) -> list[str]:
    """A file for `docker run --env-file`, which knows no quoting."""
    for name, value in environment.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\n" in str(value):
            raise UserError(f"vllm_environment.{name} needs a plain name and a value of one line.")
    return [f"{name}={value}" for name, value in environment.items()]
