"""A client's base URL, taken apart, and whose server it names."""

import re
from typing import NamedTuple

from dgxlens_lint.text import UNKNOWN

_URL = (
    r"(?P<scheme>\w+)://(?:[^/@]*@)?(?P<host>\[[^]]*\]|[^/:]*)(?::(?P<port>\d+))?(?P<path>[^?#]*)"
)
_THIS_HOST = ("127.0.0.1", "0.0.0.0", "[::1]", "host.docker.internal")
_HOSTED = (
    r"openrouter|openai\.(com|azure)|anthropic|aliyuncs|deepseek\.com|together\.|fireworks|groq\.com"
    r"|deepinfra|api\.nvidia|googleapis|mistral\.ai|moonshot|bigmodel|\bz\.ai|minimax\w*\.(io|com)"
    r"|siliconflow|huggingface\.co|cerebras|\bx\.ai|nousresearch"
)
_OTHER_SERVERS_PORTS = ("11434", "1234")  # Ollama, LM Studio


class Address(NamedTuple):
    host: str
    port: str
    path: str
    """Without a slash at its end."""

    @property
    def is_hosted(self) -> bool:
        return bool(re.search(_HOSTED, self.host))

    @property
    def is_others(self) -> bool:
        """Whether its port is the usual one of a server other than vLLM."""
        return self.port in _OTHER_SERVERS_PORTS


def address_of(url: str | None) -> Address | None:
    if not (parts := url and re.match(_URL, url.strip())):
        return None
    host = "localhost" if parts["host"] in _THIS_HOST else parts["host"].lower()
    port = parts["port"] or ("443" if parts["scheme"] == "https" else "80")
    # A variable at the end of the host may hold the path too.
    path = parts["path"] or UNKNOWN * host.endswith(UNKNOWN)
    return Address(host, port, path.rstrip("/"))
