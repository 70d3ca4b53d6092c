"""_core.pyi declares exactly the public names of the extension module."""

import ast
import inspect
from pathlib import Path

from tokenmill import _core

STUB = ast.parse((Path(__file__).parents[3] / "python/tokenmill/_core.pyi").read_text())
STUB_CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def list_declared_names(scope):
    """Return the names that a module or a class of the stub declares or inherits."""
    names = set()
    for node in scope.body:
        if isinstance(node, ast.AnnAssign):
            names.add(node.target.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
    for base in getattr(scope, "bases", ()):
        if (name := ast.unparse(base)) in STUB_CLASSES:
            names |= list_declared_names(STUB_CLASSES[name])
    return names


def test_stub_matches_the_extension():
    scopes = {"_core": (STUB, _core)} | {
        name: (STUB_CLASSES[name], value)
        for name, value in vars(_core).items()
        if inspect.isclass(value) and name in STUB_CLASSES
    }
    mismatches = [
        f"{scope_name}.{name} is only in the {'extension' if hasattr(value, name) else 'stub'}"
        for scope_name, (scope, value) in scopes.items()
        for name in sorted(list_declared_names(scope) ^ set(dir(value)))
        if not name.startswith("_")
    ]
    assert mismatches == []
