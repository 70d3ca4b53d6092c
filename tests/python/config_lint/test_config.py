"""`config lint`, which checks that each key of a YAML file is documented, and `config docs`."""

import json
import random
from pathlib import Path

import pytest
import yaml
from support import DEMO_DIRECTORY, get_data_path, run_cli
from tokenmill import config

CASES = json.loads((Path(__file__).parents[2] / "cases/config_docs.json").read_text())
VALID_YAML_CASES = [case for case in CASES if isinstance(case["expected"], list)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_lint_matches_spec_cases(case):
    if case in VALID_YAML_CASES:
        assert config.lint(case["input"]) == case["expected"]
        return
    with pytest.raises(config.YamlError) as caught:
        config.lint(case["input"])
    assert caught.value.kind == case["expected"]["error"]
    assert caught.value.line == case["expected"].get("line", caught.value.line)


def test_real_configs_are_clean():
    files = list(get_data_path("corpora/configs").rglob("*.yaml"))
    assert len(files) == 8
    assert run_cli("config", "lint", *files).stdout == b""


# Each entry is the YAML text after a key, and its number of continuation lines. make_random_config
# replaces "@" with the key's indentation, and "anchor" with a random name.
YAML_VALUES = [
    *[
        ("", 0),
        (" 1", 0),
        (" a#b", 0),
        (" ''", 0),
        (' "a # b"', 0),
        (" 磨坊", 0),
        (" []", 0),
        (" !!str", 0),
    ],
    *[
        (" a\n@  b", 1),
        (' "a\n@  # b\n@  "', 2),
        (" [1,\n@  2\n@  ]", 2),
        (" {x: '#'}", 0),
        ("\n@  below", 1),
    ],
    *[
        (" |\n@  # a\n\n@  b: 1", 3),
        (" >-\n@  a", 1),
        (" |", 0),
        (" &anchor 5", 0),
        ("\n@  [1]", 1),
    ],
]


def make_random_config(rng, indent=""):
    """Return the lines of a config, and its expected findings as (rule, line index) pairs."""
    lines, findings = [], []
    for number in range(rng.randint(1, 4)):
        if rng.random() < 0.6:
            lines.append(f"{indent}# About {number}")
        else:
            findings.append(("Missing comment above", len(lines)))
        is_parent = len(indent) < 4 and rng.random() < 0.3
        value, extra_line_count = ("", 0) if is_parent else rng.choice(YAML_VALUES)
        first, *rest = (
            f"{indent}k{number}:{value}".replace("@", indent)
            .replace("anchor", str(rng.getrandbits(32)))
            .split("\n")
        )
        if rng.random() < 0.3 and not first.endswith((" a", '"a')):
            first += "  # beside"
            findings.append(("Inline comment found on", len(lines)))
        lines += [first, *rest]
        assert len(rest) == extra_line_count
        if rng.random() < 0.5:
            lines.append("")
        else:
            findings.append(("Missing blank line after", len(lines) - 1))
        if is_parent:
            inner, inner_findings = make_random_config(rng, indent + "  ")
            findings += [(rule, line + len(lines)) for rule, line in inner_findings]
            lines += inner
    return lines, findings


def test_generated_configs_are_linted_and_fixed():
    for seed in range(600):
        rng = random.Random(seed)
        lines, findings = make_random_config(rng)
        expected = [
            f"{rule} line {line + 1}: {lines[line].strip()}"
            for rule, line in findings
            if "blank" not in rule or line < len(lines) - 1
        ]
        newline = rng.choice(["\n", "\r\n"])
        text = newline.join([*lines, ""])
        assert config.lint(text) == expected, text
        fixed = config.fix(text)
        assert yaml.safe_load(fixed) == yaml.safe_load(text)
        assert fixed.count("#") == text.count("#")
        assert fixed.count("\r\n") in (0, fixed.count("\n"))
        assert all(finding.startswith("Missing comment") for finding in config.lint(fixed)), text


def test_fix_omits_blank_line_that_would_change_the_value():
    text = "# A\na: |+\n  x\n# B\nb: 1\n"
    assert config.fix(text) == text
    assert config.lint(text) == ["Missing blank line after line 3: x"]


def test_the_command_checks_every_file_and_fixes_in_place(tmp_path):
    (tmp_path / "a.yaml").write_bytes("\ufeffa: 1  # One\r\n# Two\r\nb: 2".encode())
    (tmp_path / "a.yaml").chmod(0o640)
    (tmp_path / "link.yaml").symlink_to("a.yaml")
    (tmp_path / "b.yaml").write_text("a: [")
    printed = run_cli(
        "config", "lint", tmp_path / "b.yaml", tmp_path / "none", tmp_path / "a.yaml", status=1
    ).stdout.decode()
    assert "invalid YAML" in printed
    assert "No such file" in printed
    assert "a.yaml\n  Missing comment above line 1: a: 1  # One" in printed
    run_cli("config", "lint", "--fix", tmp_path / "link.yaml")
    assert (tmp_path / "a.yaml").read_bytes().decode() == "\ufeff# One\r\na: 1\r\n\r\n# Two\r\nb: 2"
    assert (tmp_path / "a.yaml").stat().st_mode & 0o777 == 0o640


def test_docs_escape_markup():
    page = config.docs("# Reads\n# a|b <i>\nreader:\n\n  # How many\n  n: [1, x]\n", "my.yaml")
    assert page.splitlines()[0] == "# my.yaml"
    assert page.splitlines()[-2:] == [
        "| `reader` |  | Reads a\\|b \\<i\\> |",
        '| `reader.n` | `[1,"x"]` | How many |',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 100_000, "nested more than 64|invalid YAML"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)),
            "too large",
        ),
        (b"a: 1\nb: \xff", ":2: invalid UTF-8"),
        ("a: *b", "no anchor"),
    ],
    ids=["deep", "aliases", "bytes", "anchor"],
)
def test_invalid_yaml_is_rejected(text, message):
    with pytest.raises(config.YamlError, match=message):
        config.lint(text)


def test_pre_commit_hook_accepts_the_demo_recipe():
    (hook,) = yaml.safe_load((DEMO_DIRECTORY.parents[1] / ".pre-commit-hooks.yaml").read_text())
    run_cli(*hook["entry"].split()[1:], DEMO_DIRECTORY / "recipe.yaml")
