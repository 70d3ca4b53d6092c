"""The dependencies that C++ files and Python modules may have."""

import ast
import graphlib
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[3]
# From the bottom up.
LAYERS = [
    *("base", "simd", "text", "json", "storage", "yaml", "config_lint", "formats"),
    *("spec", "records", "tokenizer", "chat"),
    *("dataset", "loader", "fields", "recipe", "execution", "jobs"),
    *("translation", "tabular", "registry"),
]
# The manual documents these paths, which are not named for their layers.
LAYER_BY_HEADER = {
    "io/host.h": "formats",
    "io/object_store.h": "storage",
    "pipeline/cluster.h": "execution",
    "pipeline/prepare.h": "jobs",
    "pipeline/read_table.h": "tabular",
    "recipe/config_docs.h": "config_lint",
    "records/table_file.h": "tabular",
    "vocab/transform.h": "translation",
}


def list_includes(directory: str) -> list[tuple[str, str]]:
    """Return each file, relative to `directory`, with each header that it includes."""
    includes = [
        (str(path.relative_to(ROOT / directory)), header)
        for path in sorted((ROOT / directory).rglob("*"))
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#include (["<].*[">])', path.read_text("utf-8"), re.MULTILINE)
    ]
    assert includes
    return includes


def get_layer_index(name: str) -> int:
    path = name.strip('"').removeprefix("tokenmill/")
    return LAYERS.index(LAYER_BY_HEADER.get(path, path.split("/")[0]))


def test_includes_refer_only_to_lower_layers():
    upward = [
        (file, header)
        for file, header in list_includes("src") + list_includes("include")
        if re.match('".*/', header) and get_layer_index(header) > get_layer_index(file)
    ]
    assert upward == []


def test_no_other_layer_includes_config_lint():
    layer_index = LAYERS.index("config_lint")
    assert {
        get_layer_index(file)
        for file, header in list_includes("src") + list_includes("include")
        if re.match('".*/', header) and get_layer_index(header) == layer_index
    } == {layer_index}


def find_field_type_directory(name: str) -> str | None:
    layer = LAYERS[get_layer_index(name)]
    if layer in ("translation", "tabular"):
        return layer
    match = re.search(r"\bfields/\w+(?=/)", name)
    return match and match[0]


def test_only_the_registry_includes_the_directory_of_another_field_type():
    dependencies = {
        (find_field_type_directory(file) or LAYERS[get_layer_index(file)], directory)
        for file, header in list_includes("src") + list_includes("include")
        if re.match('".*/', header) and (directory := find_field_type_directory(header))
    }
    # read_table reads keys and labels with value fields.
    assert {
        (user, directory) for user, directory in dependencies if user not in (directory, "registry")
    } == {("tabular", "fields/value")}


def test_public_headers_need_no_private_header_and_no_library():
    allowed = r'"tokenmill/.*"|<\w+>'
    assert [
        entry for entry in list_includes("include") if not re.fullmatch(allowed, entry[1])
    ] == []


def test_each_public_header_is_documented_or_included_by_one_that_is():
    includes = list_includes("include")
    documented = re.findall(r"(?:tokenmill/)?([a-z_/]+\.h)\b", (ROOT / "docs/cpp.md").read_text())
    reachable, pending = set(), [f"tokenmill/{header}" for header in documented]
    while pending:
        if (header := pending.pop()) not in reachable:
            reachable.add(header)
            pending += [name[1:-1] for file, name in includes if file == header and name[0] == '"']
    assert reachable == {file for file, _ in includes}


def test_only_simd_includes_vector_headers():
    users = {
        file for file, header in list_includes("src") if re.search("hwy/|intrin|arm_neon", header)
    }
    assert {file.split("/")[0] for file in users} == {"simd"}


def iterate_runtime_imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield (module, name) for each import, in functions too, except under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, "") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "the package uses only absolute imports"
        yield from ((node.module, alias.name) for alias in node.names)
    is_type_checking = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_type_checking else ast.iter_child_nodes(node):
        yield from iterate_runtime_imports(child)


def build_import_graph() -> dict[str, set[str]]:
    """Return each module of the package with the modules of the package that it imports."""
    path_by_module = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (ROOT / "python/tokenmill").rglob("*.py")
    }
    modules = {*path_by_module, "tokenmill._core"}
    return {
        importer: modules
        & {
            f"{module}.{name}" if f"{module}.{name}" in modules else module
            for module, name in iterate_runtime_imports(ast.parse(path.read_text("utf-8")))
        }
        for importer, path in path_by_module.items()
    }


def test_python_imports_have_no_cycle_and_util_is_a_leaf():
    graph = build_import_graph()
    assert "tokenmill._adapters.parquet" in graph["tokenmill.dataset"]  # Inside a function.
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which lists the cycle.

    util_modules = {module for module in graph if module.startswith("tokenmill._util")}
    util_imports = set().union(*(graph[module] for module in util_modules))
    assert util_imports - util_modules == {"tokenmill._core", "tokenmill.errors"}
