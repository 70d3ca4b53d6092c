"""The manual's examples work and print what it shows, and its links resolve."""

import re

import pytest
from manual import (
    FENCE,
    PAGES,
    ROOT,
    SKIPPED_BLOCKS,
    TORCH_BLOCKS,
    is_expected_output,
    parse_blocks,
    run_page_in_subprocess,
)
from support import run_cli

DOCUMENTS = [*PAGES, "CONTRIBUTING.md", "CHANGELOG.md"]


def read_prose(path):
    return FENCE.sub("", path.read_text(encoding="utf-8"))


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_links(page):
    return re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", read_prose(ROOT / page))


@pytest.mark.parametrize("page", [page for page in PAGES if parse_blocks(page)])
def test_examples(page, tmp_path):
    result = run_page_in_subprocess(page, tmp_path, skipped=TORCH_BLOCKS.get(page, ()))
    assert result.returncode == 0, result.stdout


def test_each_exemption_names_one_block():
    need_torch = [(page, text) for page, texts in TORCH_BLOCKS.items() for text in texts]
    for page, text in [*SKIPPED_BLOCKS, *need_torch]:
        assert sum(text in block.code for block in parse_blocks(page)) == 1, (page, text)


@pytest.mark.parametrize("page", PAGES)
def test_every_code_fence_is_recognized(page):
    """An indented fence, or one with more than a language, would never run."""
    assert "```" not in read_prose(ROOT / page)


def test_shown_output_must_match_except_for_ellipses():
    assert is_expected_output("took 0.1 s  \n3 rows\n", "took ... s\n3 rows\n")
    assert not is_expected_output("took 0.1 s\n4 rows\n", "took ... s\n3 rows\n")
    assert not is_expected_output("3 rows\n1 dropped\n", "3 rows\n")


@pytest.mark.parametrize("page", DOCUMENTS)
def test_links_resolve(page):
    for file, anchor in list_links(page):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in list_links("README.md")}


def test_pages_referenced_in_code_exist():
    patterns = ["python/**/*.py", "bench/**/*.py", "src/**/*.cpp", "src/**/*.h", "include/**/*.h"]
    code = "".join(file.read_text("utf-8") for pattern in patterns for file in ROOT.glob(pattern))
    referenced_pages = set(re.findall(r"docs/[\w-]+\.md", code))
    assert referenced_pages
    assert referenced_pages <= set(PAGES)


def test_recipe_options_page_is_up_to_date():
    assert run_cli("config", "docs").stdout == (ROOT / "docs/recipe-options.md").read_bytes()
