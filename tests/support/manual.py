"""Runs the code blocks of a manual page: `python manual.py PAGE [BLOCK_TO_SKIP...]`.

Each BLOCK_TO_SKIP is a substring of the code of a block.

CONTRIBUTING.md describes how a page marks its files and its output. This module needs only the
standard library, so that it also runs in the environment that has torch.
"""

import contextlib
import dataclasses
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# Maps each Hub model to its test data directory, whose name is also the `model_type`.
HUB_MODELS = {
    "Qwen/Qwen3-8B": "qwen3",
    "google-bert/bert-base-uncased": "bert",
    "google-t5/t5-small": "t5",
    "openai-community/gpt2": "gpt2",
}

# In both tables, a block is identified by its page and a substring that is unique to the block.
# These blocks need torch.
TORCH_BLOCKS = {
    "docs/trainers.md": [
        "import torch\n",
        "model(**batch).loss.backward()",
        "TrainingArguments",
        "import trl",
        "import accelerate",
        "import lightning",
        "import StatefulDataLoader",
        "torch.utils.data.DataLoader",
        "shift_labels=True",
    ],
}
# These blocks are never run. Each value is the reason.
SKIPPED_BLOCKS = {
    ("README.md", "make demo"): "It builds the project.",
    ("docs/commands.md", "pip install"): "It builds the project.",
    ("docs/cpp.md", "cmake -S"): "It builds the project.",
    ("docs/performance.md", "make bench"): "It builds the peers and runs a benchmark.",
    ("docs/scale.md", "--engine ray"): "It needs Ray and S3.",
    ("docs/scale.md", "sbatch"): "It needs Slurm.",
    ("docs/configs.md", "repo: local"): "It needs pre-commit.",
}


@dataclasses.dataclass
class Block:
    #: The line number of the opening fence in the page.
    line: int
    language: str
    code: str
    #: The file name under which the page tells the reader to save the block.
    file: str | None
    #: The expected output, if the page shows it.
    output: str | None = None


def parse_blocks(page):
    text, blocks, end = (ROOT / page).read_text(encoding="utf-8"), [], 0
    for fence in FENCE.finditer(text):
        language, code = fence.groups()
        prose, end = text[end : fence.start()].strip(), fence.end()
        # A `text` block that directly follows another block is that block's expected output.
        if language == "text" and blocks and not prose:
            blocks[-1].output = code
            continue
        file_match = re.search(r"\sas\s`([\w./-]+)`:$", prose)
        line = text.count("\n", 0, fence.start()) + 1
        blocks.append(Block(line, language, code, file_match and file_match[1]))
    return blocks


def is_expected_output(printed, expected):
    """Compare outputs, ignoring trailing spaces. `...` in `expected` matches any text."""
    printed, expected = (
        re.sub(r" +$", "", text.strip("\n"), flags=re.M) for text in (printed, expected)
    )
    return bool(re.fullmatch(".*".join(map(re.escape, expected.split("..."))), printed, re.DOTALL))


def run_shell(block):
    """Run `block` and return its output. A nonzero status needs an `# exits with N` comment."""
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", block.code],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    status_match = re.search(r"# exits with (\d)", block.code)
    assert result.returncode == (int(status_match[1]) if status_match else 0), (
        result.stdout + result.stderr
    )
    return result.stdout + (result.stderr if status_match else "")


def run_python(block, page, namespace):
    # The padding gives tracebacks the page's line numbers.
    program = compile("\n" * block.line + block.code, ROOT / page, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(program, namespace)
    return printed.getvalue()


def run_page(page, skipped):
    namespace = {"__name__": "__main__"}
    blocks = [
        block for block in parse_blocks(page) if not any(text in block.code for text in skipped)
    ]
    for block in blocks:
        location = f"{page}:{block.line}"
        print(location, flush=True)
        if block.file:
            assert any(block.file in other.code for other in blocks), (
                f"{location}: no block reads it"
            )
            Path(block.file).write_text(block.code, encoding="utf-8")
        elif block.language in ("sh", "python"):
            is_shell = block.language == "sh"
            printed = run_shell(block) if is_shell else run_python(block, page, namespace)
            is_expected = block.output is None or is_expected_output(printed, block.output)
            assert is_expected, f"{location} printed:\n{printed}"
        else:
            assert block.language in ("text", "cpp"), f"{location}: it is neither run nor saved"


def fill_hub_cache(cache, names):
    """Write the test data of the Hub models `names` to `cache`, in the Hub's cache layout."""
    from support import get_data_path

    revision = "0" * 40
    for name in names:
        model = cache / f"models--{name.replace('/', '--')}"
        snapshot = model / "snapshots" / revision
        shutil.copytree(get_data_path(f"tokenizers/{HUB_MODELS[name]}"), snapshot)
        (snapshot / "config.json").write_text(json.dumps({"model_type": HUB_MODELS[name]}))
        (model / "refs").mkdir()
        (model / "refs/main").write_text(revision)


def run_page_in_subprocess(page, directory, python=sys.executable, skipped=()):
    """Run `page` offline, under `directory`, with a copy of the repository's examples."""
    code = "".join(block.code for block in parse_blocks(page))
    fill_hub_cache(directory / "hub", [name for name in HUB_MODELS if name in code])
    shutil.copytree(ROOT / "examples", directory / "work/examples")
    environment = os.environ | {
        "HF_HOME": str(directory / "home"),
        "HF_HUB_CACHE": str(directory / "hub"),
        "HF_HUB_OFFLINE": "1",
        "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        "TOKENMILL_CACHE": str(directory / "cache"),
    }
    skipped = [*skipped, *(text for block_page, text in SKIPPED_BLOCKS if block_page == page)]
    return subprocess.run(
        [python, __file__, page, *skipped],
        cwd=directory / "work",
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )


if __name__ == "__main__":
    run_page(sys.argv[1], sys.argv[2:])
