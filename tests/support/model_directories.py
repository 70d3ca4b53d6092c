"""Builds model directories for tests."""

import json

from support import DEMO_DIRECTORY

CHATML = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1234\n"
MESSAGES = [
    {"role": "user", "content": " The mill's 12345 cafe\u0301  नमस्ते"},
    {"role": "assistant", "content": "Grain goes in.\n\nFlour comes OUT 🦜"},
]


def read_demo_definition():
    return json.loads((DEMO_DIRECTORY / "tokenizer.json").read_text())


def format_file(content):
    return content if isinstance(content, str) else json.dumps(content)


def write_model(directory, files):
    """Write `files`, which maps relative paths to text or to JSON values, under `directory`.

    If `files` has no tokenizer.json, the demo's tokenizer.json is written.
    """
    for name, content in ({"tokenizer.json": read_demo_definition()} | files).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(format_file(content))
    return directory
