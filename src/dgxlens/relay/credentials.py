"""Credentials ▶ keyed fingerprints, before anything is written.

A fingerprint tells two secrets apart, and without the sidecar's key it cannot confirm a guess.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote_plus

from dgxlens.spool import Headers

SECRET_NAME = re.compile(
    r"key|token(?!s)|secret|pass(?:w|phrase|code)|pwd|auth|signature|credential|cookie|jwt|bearer"
    r"|assertion|websocket-protocol|(?:^|[-_])(?:sig|code|pass)$",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"(?:bearer|basic|digest|token) +", re.IGNORECASE)
_BEARER = re.compile(r"bearer +\S+", re.IGNORECASE)
_WELL_KNOWN_SHAPE = re.compile(r"\b(?:sk-|hf_|nvapi-|eyJ)[A-Za-z0-9_.-]{16,}")
_USERINFO = re.compile(r"(?<=://)[^/?#\s]+(?=@)")
_PARAMETER = re.compile(r"(?<=[?&;#])([^=&;#]*=)?([^&#]*)")
_LONGEST_PLAIN_PARAMETER = 19  # a longer value could be a secret under any name
_SHORTEST_SOUGHT_SECRET = 8  # shorter ones, such as "EMPTY", are also words


class Fingerprinter:
    def __init__(self, key: str, secrets: Iterable[str] = ()) -> None:
        """`secrets` are replaced wherever they stand."""
        self._key = hashlib.sha256(key.encode()).digest()
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SOUGHT_SECRET]
        self._usual_header = lru_cache(1024)(self._header)  # most come again with each request

    def of(self, secret: str) -> str:
        digest = hashlib.blake2s(secret.encode(), key=self._key, digest_size=8)
        return f"fingerprint:{digest.hexdigest()}"

    def headers(self, headers: Headers) -> Headers:
        return [
            (self._usual_header if len(name + value) < 256 else self._header)(name, value)
            for name, value in headers
        ]

    def url(self, url: str) -> str:
        if "@" in url:
            url = _USERINFO.sub(self._whole_match, url)
        if "?" in url or "#" in url or ";" in url:
            url = _PARAMETER.sub(self._parameter, url)
        return self.text(url)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, self.of(secret))
        return _WELL_KNOWN_SHAPE.sub(self._whole_match, text)

    def _header(self, name: str, value: str) -> tuple[str, str]:
        if value and (SECRET_NAME.search(name) or _BEARER.fullmatch(value)):
            start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
            return name, value[:start] + self.of(value[start:])
        is_url = "://" in value or value.startswith("/")
        return name, self.url(value) if is_url else self.text(value)

    def _parameter(self, match: re.Match[str]) -> str:
        name, value = match[1] or "", match[2]
        secret = len(value) > _LONGEST_PLAIN_PARAMETER or "=" in unquote_plus(value)
        if value and (secret or SECRET_NAME.search(unquote_plus(name[:-1]))):
            return name + self.of(unquote_plus(value))
        return match[0]

    def _whole_match(self, match: re.Match[str]) -> str:
        return self.of(match[0])
