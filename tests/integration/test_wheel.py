"""The repaired wheel runs in a new environment, independently of the checkout and the build."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
import yaml
from support import DEMO_DIRECTORY, get_consumers_python, load_reference_tokenizer

JOB_SCRIPT = """
import tokenmill

data = tokenmill.prepare({
    "sources": {"rows": {"paths": "rows.jsonl"}},
    "fields": {"text": {"type": "text", "tokenizer": "demo"}},
    "output": {"path": "from-python"},
})
print(*next(iter(tokenmill.Loader(data, packing="pad")))["input_ids"][0])
print(open("/proc/self/maps").read())
"""


@pytest.fixture
def wheel():
    (path,) = Path(get_consumers_python()).parents[1].glob("tokenmill-*.whl")
    assert "manylinux" in path.name
    return path


@pytest.fixture
def run_command(tmp_path):
    shutil.copytree(DEMO_DIRECTORY, tmp_path / "demo")
    (tmp_path / "rows.jsonl").write_text('{"text": "The mill turns."}\n')
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, text=True)


def assert_job_ran(output):
    """Check JOB_SCRIPT's ids, and that it loaded the wheel's libraries and not the build's."""
    ids, memory_mappings = output.split("\n", 1)
    assert ids.split() == [
        *map(str, load_reference_tokenizer("demo").encode("The mill turns.").ids),
        "0",
    ]
    assert "libutf8proc-tokenmill" in memory_mappings
    assert "/tokenmill/native-" not in memory_mappings


def test_wheel_runs_in_a_new_environment(wheel, run_command):
    run_command(get_consumers_python(), "-m", "venv", "new")
    run_command("new/bin/pip", "install", "--quiet", wheel)
    run_command(
        "new/bin/tokenmill", "prepare", "rows.jsonl", "--tokenizer", "demo", "--output", "out"
    )
    run_command("new/bin/tokenmill", "verify", "out")
    assert_job_ran(run_command("new/bin/python", "-c", JOB_SCRIPT))


@pytest.mark.parametrize(
    "modules", ["pyarrow, torch, tokenmill", "tokenmill._core, pyarrow, torch"]
)
def test_wheel_coexists_with_pyarrow_and_torch(modules, run_command):
    assert_job_ran(run_command(get_consumers_python(), "-c", f"import {modules}\n{JOB_SCRIPT}"))


def test_wheel_includes_the_license_of_each_library(wheel):
    licensed_libraries = re.findall(
        r"dist-info/licenses/(.+)/.", "\n".join(zipfile.ZipFile(wheel).namelist())
    )
    dependencies = yaml.safe_load((DEMO_DIRECTORY.parents[1] / "native-deps.yml").read_text())[
        "dependencies"
    ]
    libraries = {
        re.sub("-(static|devel)$", "", dependency.split()[0]) for dependency in dependencies
    }
    assert set(licensed_libraries) == libraries - {"gtest", "patchelf"} | {"nanobind", "robin_map"}
