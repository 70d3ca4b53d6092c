"""The installed C++ library works in a separate CMake project, without Python."""

import shutil
import subprocess

import tokenmill
from support import DEMO_DIRECTORY, load_reference_tokenizer

ROOT = DEMO_DIRECTORY.parents[1]


def test_example_project_builds_against_the_installed_package(tmp_path):
    def run_cmake(*arguments):
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True)

    shutil.copytree(ROOT / "examples/cpp", tmp_path / "project")
    run_cmake(
        "--install", ROOT / "build/cmake", "--component", "cpp", "--prefix", tmp_path / "prefix"
    )
    headers = tmp_path / "prefix/include/tokenmill"
    # error.h is installed because a documented header includes it.
    assert (headers / "base/error.h").exists()
    assert not (headers / "base/scope_exit.h").exists()
    run_cmake("-S", "project", "-B", "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    run_cmake("--build", "build")
    command = [
        tmp_path / "build/first_batch",
        DEMO_DIRECTORY,
        DEMO_DIRECTORY / "recipe.yaml",
        "output.path=out",
    ]
    output = subprocess.check_output(command, cwd=tmp_path, env={})

    ids, batch = ([int(id) for id in line.split()] for line in output.splitlines())
    assert ids == load_reference_tokenizer("demo").encode("The mill turns.").ids
    first_batch = next(iter(tokenmill.Loader(tmp_path / "out", length=16, batch_size=2)))
    assert batch == first_batch["input_ids"].ravel().tolist()
