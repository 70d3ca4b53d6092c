"""The manual's examples that need torch or a compiler."""

import os
import subprocess

import pytest
from manual import PAGES, ROOT, TORCH_BLOCKS, parse_blocks, run_page_in_subprocess
from support import get_consumers_python


@pytest.mark.parametrize("page", TORCH_BLOCKS)
def test_pages_that_need_torch_run(page, tmp_path):
    result = run_page_in_subprocess(page, tmp_path, get_consumers_python())
    assert result.returncode == 0, result.stdout


def test_cpp_blocks_compile():
    programs = [
        block.code for page in PAGES for block in parse_blocks(page) if block.language == "cpp"
    ]
    assert programs
    compiler = [os.environ.get("CXX", "c++"), "-std=c++23", "-fsyntax-only", "-I", ROOT / "include"]
    for program in programs:
        subprocess.run([*compiler, "-x", "c++", "-"], input=program, text=True, check=True)
