"""`config lint --fix` on comments of several lines, and on directives for other tools."""

import pytest
import yaml
from tokenmill import config


def assert_fix_result(text, expected):
    for newline in "\n", "\r\n":
        fixed = config.fix(text.replace("\n", newline))
        assert fixed == expected.replace("\n", newline)
        assert config.fix(fixed) == fixed
        assert yaml.safe_load(fixed) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "lr: 0.1  # peak rate, which is\n         # decayed linearly\n# Steps.\nsteps: 2\n",
            "# peak rate, which is\n# decayed linearly\nlr: 0.1\n\n# Steps.\nsteps: 2\n",
        ),
        ("größe: 1  # a\n    #\n            # b\nc: 2\n", "# a\n#\n# b\ngröße: 1\n\nc: 2\n"),
        ("a: 1  # x\n      # y\n\nb: 2\n", "# x\n# y\na: 1\n\nb: 2\n"),
        ("a: 1  # x\n      # y", "# x\n# y\na: 1\n"),
        ("a: 1  # x\n# about b\nb: 2\n", "# x\na: 1\n\n# about b\nb: 2\n"),
        ("a:  # x\n    # about b\n    b: 2\n", "# x\na:\n\n    # about b\n    b: 2\n"),
        ("a:  # x\n    # y\n  - 2\n", "# x\n# y\na:\n\n  - 2\n"),
        ("a:\n  b: 1  # x\n        # y\nc: 2\n", "a:\n\n  # x\n  # y\n  b: 1\n\nc: 2\n"),
        ("a: [1,  # x\n        # y\n  2]\nb: 2\n", "# x\n# y\na: [1,\n  2]\n\nb: 2\n"),
        ("a: [1,\n  2]  # x\n      # y\nb: 2\n", "# x\n# y\na: [1,\n  2]\n\nb: 2\n"),
        ("a: |  # x\n      # text\nb: 2\n", "# x\na: |\n      # text\n\nb: 2\n"),
    ],
)
def test_continuation_lines_move_with_their_comment(text, expected):
    assert_fix_result(text, expected)


@pytest.mark.parametrize(
    "directive",
    [
        "# pragma: allowlist secret",
        "# a test key, pragma: allowlist secret",
        "# yamllint disable-line rule:line-length",
        "# noqa",
        "#NOQA: yaml[truthy]",
        "# yaml-language-server: $schema=s.json",
        "# fmt: skip",
        "# prettier-ignore",
        "# type: ignore",
        "# nosec B105",
        "# gitleaks:allow",
        "# renovate: datasource=docker",
        '# {"$imagepolicy": "flux-system:app"}',
    ],
)
def test_a_directive_stays_on_its_line(directive):
    assert_fix_result(f"a: 1  {directive}\nb: 2\n", f"a: 1  {directive}\n\nb: 2\n")
    assert_fix_result(f"a: 1  # Text.  {directive}\n", f"# Text.\na: 1  {directive}\n")


@pytest.mark.parametrize("prose", ["# type of rate", "# pragmatic", "# in nanoseconds", "# a: b"])
def test_prose_comment_is_not_a_directive(prose):
    assert_fix_result(f"a: 1  {prose}\n", f"{prose}\na: 1\n")


def test_a_directive_for_the_next_line_stays_above_it():
    assert_fix_result(
        "# yamllint disable-line\na: 1  # x\n", "# x\n# yamllint disable-line\na: 1\n"
    )
    assert_fix_result("# @package _global_\na: 1  # x\n", "# @package _global_\n# x\na: 1\n")
