"""Text files and URLs, as people give them. No message here quotes either: they may be secret."""

import re
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import webencodings

from dgxlens.errors import UserError

LARGEST_FILE = 1 << 20


def decode_text(content: bytes) -> str:
    """UTF-8, or what a byte order mark says. Any other byte is kept, as a lone surrogate.

    Raises ValueError for UTF-16 that breaks off.
    """
    return webencodings.decode(content, "utf-8", errors="surrogateescape")[0]


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    """`limit` is in bytes. Line ends stay as they are."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise UserError(f"{path} is too large, at over {limit >> 10:,} KiB. Is it the right file?")
    try:
        return decode_text(content)
    except ValueError:
        raise UserError(f"{path} is not text. Save it as UTF-8.") from None


def parse_url(
    url: str, name: str, example: str = "", *, bare: bool = False, login: bool = False
) -> SplitResult:
    """An HTTP or HTTPS address. `name` is the flag or variable that gave it.

    With `bare` it may lack its scheme, and with `login` it may hold a name and a password.
    """
    url = url.strip()
    try:
        parts = urlsplit(f"http://{url}" if bare and "://" not in url else url)
        host = (parts.hostname or "").encode("idna").decode()
        usable = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        usable = False
    if not (usable and re.fullmatch(r"[\w.:%-]+", host) and url.isprintable() and " " not in url):
        such_as = f", such as {example}" if example else ""
        raise UserError(f"{name} must be a URL with http:// or https:// and a host{such_as}.")
    if "@" in parts.netloc and not login:
        raise UserError(f"{name} may hold no name or password. Leave them out.")
    return parts
