"""`tokenmill config`."""

import os
import sys

import click

from tokenmill import _core
from tokenmill import config as config_lint
from tokenmill._run import create_run_options
from tokenmill._util.messages import create_stdout_writer
from tokenmill.cli import remedies
from tokenmill.cli.terminal import escape_unprintable
from tokenmill.errors import Error, UsageError
from tokenmill.pipeline import load_recipe

# Exceeds the core's limit of 16 MiB for a config, so that the core can report an oversized file.
_MAX_READ_BYTES = 17 << 20


@click.group()
@click.pass_context
def config(context: click.Context) -> None:
    """Write, check and document recipes, and other YAML files."""
    remedies.select_subcommand(context)


def _read_config(path: str) -> bytes:
    with click.open_file(path, "rb") as file:
        return bytes(file.read(_MAX_READ_BYTES))


def _replace_file(path: str, text: str) -> None:
    """Replace the content of `path`, and preserve its permissions and any symbolic link."""
    target = os.path.realpath(path)
    mode = os.stat(target).st_mode
    _core.write_file(target, text)
    os.chmod(target, mode)


def _lint_file(path: str, fix: bool) -> list[str]:
    try:
        text = _read_config(path)
        if fix and (fixed := config_lint.fix(text, path)).encode() != text:
            _replace_file(path, fixed)
            click.echo(escape_unprintable(f"fixed {path}"), err=True)
            text = fixed.encode()
        return config_lint.lint(text, path)
    except (Error, OSError) as error:
        return [str(error)]


@config.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--fix", is_flag=True, help="Move comments up and add blank lines, in place.")
def lint(files: tuple[str, ...], fix: bool) -> None:
    """Check that each field has a comment above it, none beside it, and a blank line after it."""
    if fix and "-" in files:
        raise UsageError("--fix changes files in place; pass their paths instead of -")
    failed = False
    for path in files:
        if findings := _lint_file(path, fix):
            failed = True
            click.echo(escape_unprintable("\n  ".join([path, *findings])))
    sys.exit(failed)


@config.command()
@click.argument("file", required=False)
@click.option("--loader", is_flag=True, help="Print the loader's options instead.")
def docs(file: str | None, loader: bool) -> None:
    """Print a documented YAML file as Markdown. With no FILE, print the options of recipes."""
    if file is None:
        text = _core.generate_loader_reference() if loader else _core.generate_recipe_reference()
    elif loader:
        raise click.UsageError("--loader takes no FILE")
    else:
        text = config_lint.docs(_read_config(file), file)
    create_stdout_writer()(text.encode())


@config.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    click.echo(_core.generate_recipe_schema(), nl=False)


@config.command()
@click.argument("kind", type=click.Choice(_core.list_template_kinds()), required=False)
@click.option("--from-opennmt", metavar="FILE", help="Convert this OpenNMT-py or eole config.")
@click.option(
    "--profile",
    type=click.Choice(["v2", "v3"]),
    help="The ids that --from-opennmt reproduces: v2 for OpenNMT-py 2.3, or v3 for 3.5 and eole."
    " [default: detected from the config's keys]",
)
@click.option("--output", metavar="FILE", help="Write to this new file, not to standard output.")
def init(
    kind: str | None, from_opennmt: str | None, profile: str | None, output: str | None
) -> None:
    """Write a recipe with every option and its comment, by default for text."""
    if output is not None and (os.path.lexists(output) or _core.get_file_size(output) is not None):
        raise UsageError(f"{output}: the file exists; choose another name")
    if (kind and from_opennmt) or (profile and not from_opennmt):
        raise UsageError("--from-opennmt cannot be combined with a kind, and --profile requires it")
    text, notes = (
        _core.convert_opennmt_config(
            from_opennmt, os.path.dirname(output or "") or ".", profile or ""
        )
        if from_opennmt
        else (_core.generate_recipe_template(kind or "text"), [])
    )
    if output is None:
        create_stdout_writer()(text.encode())
    else:
        _core.write_file(output, text)
    for note in notes:
        click.echo(escape_unprintable(note), err=True)


@config.command()
@click.argument("recipe", metavar="RECIPE.yaml")
@click.argument("overrides", nargs=-1, metavar="[key.path=value]...")
def check(recipe: str, overrides: tuple[str, ...]) -> None:
    """Validate a recipe and try the first rows of each source. Nothing is written."""
    loaded_recipe, host = load_recipe(recipe, overrides)
    report = _core.try_recipe(loaded_recipe, create_run_options(host, threads=1))
    dropped = "".join(
        f", {count:,} dropped as {reason}" for reason, count in report["dropped"].items()
    )
    lines = [
        f"{recipe}: valid",
        f"input        {report['files']:,} file(s), {report['bytes']:,} bytes,"
        f" for up to {report['shards']:,} shard(s)",
        f"first rows   {report['kept']:,} kept{dropped}",
        *([f"first bad    {report['first_reject']}"] if report["first_reject"] else []),
    ]
    click.echo(escape_unprintable("\n".join(lines)))
