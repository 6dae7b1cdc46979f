import textwrap
from pathlib import Path

import pytest

import dgxlens_lint
from dgxlens_lint._collect import collect
from dgxlens_lint._settings import Settings
from dgxlens_lint.text import UNKNOWN


class Folder:
    """The working folder of a test. A bare string is the content of serve.sh."""

    def write(self, files):
        for name, content in ({"serve.sh": files} if isinstance(files, str) else files).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            Path(name).write_bytes(textwrap.dedent(content).encode() if is_text else content)

    def lint(self, files, **options):
        self.write(files)
        return dgxlens_lint.lint(".", **options)

    def errors(self, files, **options):
        findings = self.lint(files, **options).findings
        return sorted(finding.rule for finding in findings if finding.severity == "error")

    def servers(self, files):
        self.write(files)
        return collect(["."], Settings()).servers

    def words(self, files):
        """The one server's arguments, with ? for what is unknown."""
        [server] = self.servers(files)
        return [word.replace(UNKNOWN, "?") for word in server.words]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder()
