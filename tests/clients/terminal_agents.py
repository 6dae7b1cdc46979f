"""The clients that run as one command, each set up to work offline.

All have `ask(text, resume=False)`, and `read(path)`: the step of a plan that reads a file.
Where a deploy writes settings for the client, it gets those.
"""

import json
from pathlib import Path

from tests.clients.account import INSTALLED, Account
from tools.vllm.plans import call

HERE = Path(__file__).parent


class Opencode(Account):
    name = "opencode"
    program = INSTALLED / "opencode/node_modules/opencode-linux-x64/bin/opencode"

    def __init__(self, home, generated):
        super().__init__(home)
        self.write(".config/opencode/opencode.json", generated["opencode.json"])
        self.write("work/opencode.json", {"autoupdate": False, "share": "disabled"})
        unwanted = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.environment |= {f"OPENCODE_DISABLE_{what}": "1" for what in unwanted}
        self.environment["npm_config_offline"] = "true"

    def ask(self, text, resume=False, **options):
        return self.run(self.program, "run", *["-c"] * resume, text, **options)

    def read(self, path):
        return call("read", filePath=str(path))

    def delegate(self, task):
        return call("task", description="Look it up", prompt=task, subagent_type="explore")


class Codex(Account):
    name = "codex"
    program = INSTALLED / "codex/node_modules/.bin/codex"
    offline = (
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "features.plugins=false",
        "features.apps=false",
    )

    def __init__(self, home, generated):
        super().__init__(home)
        self.write(".codex/config.toml", generated["codex.toml"])

    def ask(self, text, resume=False, settings=(), **options):
        words = [f"--config={setting}" for setting in (*self.offline, *settings)]
        words += ["exec", "--skip-git-repo-check", *["resume", "--last"] * resume]
        return self.run(self.program, *words, text, **options)

    def read(self, path):
        return call("exec_command", cmd=f"cat {path}")


class ClaudeCode(Account):
    name = "claude-code"
    program = INSTALLED / "claude-code/node_modules/@anthropic-ai/claude-code-linux-x64/claude"

    def __init__(self, home, generated):
        super().__init__(home)
        self.write(".claude/settings.json", generated["claude-code.json"])
        self.environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    def ask(self, text, resume=False, **options):
        words = ["-p", *["-c"] * resume, text, "--allowedTools", "Read,Agent"]
        return self.run(self.program, *words, **options)

    def read(self, path):
        return call("Read", file_path=str(path))

    def delegate(self, task):
        return call("Agent", description="Look it up", prompt=task, subagent_type="general-purpose")


class Hermes(Account):
    name = "hermes"
    program = INSTALLED / "hermes/bin/hermes"
    offline = """
security: {tirith_enabled: false, allow_lazy_installs: false}
model_catalog: {enabled: false}
"""

    def __init__(self, home, generated):
        super().__init__(home)
        self.write(".hermes/config.yaml", generated["hermes.yaml"] + self.offline)
        self.write(".hermes/models_dev_cache.json", {"x": {"id": "x", "models": {}}})

    def ask(self, text, resume=False, **options):
        return self.run(self.program, "chat", "-Q", *["-c"] * resume, "-q", text, **options)

    def read(self, path):
        return call("read_file", path=str(path))

    def delegate(self, task):
        return call("delegate_task", goal=task)


class _ByEnvironment(Account):
    """A deploy writes nothing for these. They take the address and the key as OpenAI's SDK does."""

    def __init__(self, home, generated):
        super().__init__(home)
        provider = json.loads(generated["openclaw.json"])["models"]["providers"]["dgxlens"]
        self.environment |= {
            "OPENAI_BASE_URL": provider["baseUrl"],
            "OPENAI_API_KEY": provider["apiKey"],
            "OPENAI_MODEL": provider["models"][0]["id"],
        }


class QwenCode(_ByEnvironment):
    name = "qwen-code"
    program = INSTALLED / "qwen-code/node_modules/.bin/qwen"

    def ask(self, text, resume=False, **options):
        offline = {"privacy": {"usageStatisticsEnabled": False}}
        offline |= {"general": {"enableAutoUpdate": False}}
        self.write(
            ".qwen/settings.json", offline | {"security": {"auth": {"selectedType": "openai"}}}
        )
        return self.run(self.program, *["-c"] * resume, "-p", text, **options)

    def read(self, path):
        return call("read_file", file_path=str(path))


class PydanticAi(_ByEnvironment):
    name = "pydantic-ai"

    def ask(self, text, resume=False, **options):
        words = [HERE / "programs/pydantic_agent.py", text, *["resume"] * resume]
        return self.run(INSTALLED / "pydantic-ai/bin/python", *words, **options)

    def read(self, path):
        return call("read", path=str(path))


class Mem0ai(_ByEnvironment):
    """No agent: it has the model pick the facts out of `text`, and keeps them."""

    name = "mem0ai"

    def add(self, *texts):
        self.environment |= {"MEM0_TELEMETRY": "False", "HF_HUB_OFFLINE": "1"}
        return self.run(INSTALLED / "mem0ai/bin/python", HERE / "programs/mem0_add.py", *texts)
