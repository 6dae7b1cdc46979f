"""Someone who types the commands of the written pages into one shell."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))

_FOR_A_SIDECAR = re.compile(r"dgxlens (?!init|deploy|status|rollback|teardown|alert test)")
_UNTIL_CTRL_C = re.compile(r"dgxlens (open|proxy)\b")


class Command(NamedTuple):
    text: str
    statuses: tuple[int, ...]
    shown: str = ""

    @property
    def needs_hosts(self):
        return not _FOR_A_SIDECAR.match(self.text)


def blocks(page, *languages):
    fenced = rf"^```({'|'.join(languages)})\n(.*?)^```"
    return re.findall(fenced, page.read_text().replace("\\\n", ""), re.DOTALL | re.MULTILINE)


def files(page):
    """The examples whose first line is a comment with their path."""
    named = ((re.match(r"# (\S+)\n", text), text) for _, text in blocks(page, "yaml", "toml"))
    return [(name[1], text) for name, text in named if name]


def commands(page):
    """A `console` block shows each exit status and output. Any other must only do its job."""
    for language, block in blocks(page, "sh", "console"):
        if language == "sh":
            yield from (Command(_bare(line), (0, 1)) for line in block.splitlines())
        else:
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                line, _, shown = entry.partition("\n")
                yield Command(_bare(line), (int(line.partition("# exit ")[2] or 0),), shown)


class Reader:
    """`meaning` maps the pages' made-up names, as patterns, to what they are in this test."""

    def __init__(self, folder, environment, stack, meaning):
        self.meaning, self._environment, self._stack = meaning, environment, stack
        self._shell = folder / ".shell"  # its variables and folder, from one command to the next
        self._shell.write_text(f"cd '{folder}'")

    def types(self, command):
        """Returns what it printed."""
        text = self._meant(command.text)
        if _UNTIL_CTRL_C.match(text):
            running = self._start(f"exec {text}", stderr=None)
            self._stack.callback(running.terminate)
            greeting = running.stdout.readline()
            assert "http://" in greeting, text
            return greeting
        kept = f"{{ export -p; printf 'cd %q' \"$PWD\"; }} > '{self._shell}'"
        done = self._start(f"{text}\nstatus=$?; {kept}; exit $status", stderr=subprocess.STDOUT)
        output = done.stdout.read()
        assert done.wait() in command.statuses, f"{text}\n{output[-6000:]}"
        assert "Traceback" not in output
        for part in re.split(r"\n|\.\.\.", self._meant(command.shown)):
            assert _plain(part) in _plain(output), text
        return output

    def _start(self, script, stderr):
        words = ["bash", "-c", f". '{self._shell}'\n{script}"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        started = subprocess.Popen(words, env=self._environment, text=True, **pipes)
        return self._stack.enter_context(started)

    def _meant(self, text):
        for made_up, real in self.meaning.items():
            text = re.sub(made_up, str(real), text)
        return text


def _bare(line):
    return re.sub(r"\s+# .*", "", line)


def _plain(text):
    return " ".join(re.sub(r"\d\d:\d\d:\d\d", "TIME", text).split())
