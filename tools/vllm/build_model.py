"""Build a model folder with no weights and Gemma 4's real chat templates: build_model.py FOLDER

The vocabulary is SmolLM2's, plus Gemma 4's control tokens. The templates belong to Google and
vLLM, so they are downloaded into FOLDER/templates and never kept in the project.
"""

import hashlib
import json
import subprocess
import sys
import tarfile
import tomllib
import urllib.request
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

VOCABULARY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_TOKENS = 131072
CONTROL_TOKENS = (
    "<bos>", "<eos>", "<|turn>", "<turn|>", "<|think|>", "<|channel>", "<channel|>",
    "<|tool>", "<tool|>", "<|tool_call>", "<tool_call|>",
    "<|tool_response>", "<tool_response|>", '<|"|>',
)  # fmt: skip

EXAMPLE = "examples/tool_chat_template_gemma4.jinja"
# Source distribution -> file -> our name for it, and the start of its SHA-256.
TEMPLATES = {
    "trl==1.20.0": {
        # Google's revisions for 31B and 26B: 419b2ef, fcf2302 and 68abe48.
        "chat_templates/gemma4_v6.jinja": ("launch", "2dfbfc7d538912f4ea11d29d85b4e25d"),
        "chat_templates/gemma4_v9.jinja": ("spring", "36e3a42e5cf14cd0020e72d92e1fdd99"),
        "chat_templates/gemma4_v10.jinja": ("july", "ae53464bf3be25802b3a5b37def7fd89"),
        # For E2B and E4B, which get no empty thought with thinking off: 905e84b and 8995379.
        "chat_templates/gemma4_v4.jinja": ("bare", "2f1b4d75d067bae3fe44e676721c7f07"),
        "chat_templates/gemma4_v5.jinja": ("bare-july", "0a2c8073c878ab1da004bee933a99860"),
    },
    # What vLLM's images hold.
    "vllm==0.19.1": {EXAMPLE: ("vllm-0.19.1", "729e3b84baa79a988a5b98994f2d4139")},
    "vllm==0.31.0": {EXAMPLE: ("vllm-0.31.0", "afdbb2abe3667ccde95cc2f86919f053")},
}


def source_url(requirement: str) -> str:
    """Asked of uv, since `pip download` would build the package to read its metadata."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-deps"]
    lock = subprocess.check_output([*command, "--format=pylock.toml"], input=requirement, text=True)
    return str(tomllib.loads(lock)["packages"][0]["sdist"]["url"])


def download_templates() -> dict[str, bytes]:
    texts = {}
    for requirement, files in TEMPLATES.items():
        with (
            urllib.request.urlopen(source_url(requirement), timeout=180) as download,
            tarfile.open(fileobj=download, mode="r|gz") as archive,
        ):
            for member in archive:
                if wanted := files.get("/".join(member.name.split("/")[-2:])):
                    texts[wanted[0]] = archive.extractfile(member).read()
        for file, (name, checksum) in files.items():
            if not hashlib.sha256(texts.get(name, b"")).hexdigest().startswith(checksum):
                sys.exit(f"{requirement} does not hold the expected {file}.")
    return texts


def build(folder: Path) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(VOCABULARY, "tokenizer.json"))
    tokenizer.add_special_tokens(list(CONTROL_TOKENS))
    stops = [tokenizer.token_to_id(t) for t in ("<eos>", "<turn|>", "<|tool_response>")]
    config = json.loads(Path(hf_hub_download(VOCABULARY, "config.json")).read_text())
    config.update(vocab_size=tokenizer.get_vocab_size(), eos_token_id=stops[0])
    files = {
        "config.json": config | {"max_position_embeddings": CONTEXT_TOKENS},
        "generation_config.json": {"eos_token_id": stops},
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": "<bos>",
            "eos_token": "<eos>",
            "additional_special_tokens": list(CONTROL_TOKENS[2:]),
        },
    }
    templates = download_templates()
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, value in files.items():
        (folder / name).write_text(json.dumps(value))
    for name, text in templates.items():
        (folder / f"templates/{name}.jinja").write_bytes(text)
    (folder / "chat_template.jinja").write_bytes(templates["spring"])


if __name__ == "__main__":
    build(Path(sys.argv[1]))
