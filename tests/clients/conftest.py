import pytest

from tests import real_vllm
from tests.clients import account, network

RELEASE = "0.31.0"
CLIENTS = (
    "openclaw", "opencode", "codex", "claude-code", "hermes", "qwen-code", "pydantic-ai", "mem0ai",
)  # fmt: skip
AS_DEPLOYED = (
    "--served-model-name=default",
    "--enable-auto-tool-choice",
    "--tool-call-parser=gemma4",
    "--reasoning-parser=gemma4",
    '--default-chat-template-kwargs={"enable_thinking":true}',
)


@pytest.fixture(scope="module")
def upstream():
    """Real vLLM's URL. The module's tests run in its namespace, which has loopback alone."""
    account.install(*CLIENTS)
    real_vllm.python_command(RELEASE)  # downloads, while there is a network
    with network.loopback_alone(), real_vllm.serve(RELEASE, *AS_DEPLOYED) as url:
        yield url
