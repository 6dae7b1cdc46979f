"""Fuzz one parser with atheris: `python -m tools.fuzz NAME [libFuzzer flags]`.

A target is a module here with `check(data)`, which raises on a fault, and `SEEDS`. It runs for ten
minutes, and an input that fails is left in the current folder as `crash-*`.
"""

import importlib
import sys
import tempfile
from pathlib import Path

TARGETS = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"name a target: {', '.join(TARGETS)}")
    try:
        import atheris
    except ImportError:
        sys.exit("atheris is missing: pip install -e '.[fuzz]'")
    with atheris.instrument_imports(include=["dgxlens"]):
        target = importlib.import_module(f"{__package__}.{sys.argv[1]}")
    with tempfile.TemporaryDirectory(prefix="fuzz-") as corpus:
        for number, seed in enumerate(target.SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        defaults = ["-max_total_time=600", "-max_len=4096", "-timeout=20"]
        atheris.Setup([sys.argv[0], *defaults, *sys.argv[2:], corpus], target.check)
        atheris.Fuzz()


main()
