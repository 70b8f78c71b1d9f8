"""A hash of the code behind a user's own network or function, found without importing it.

Comments, docstrings and layout are left out, so only an edit that could matter retrains it.
"""

import ast
import importlib.util
from pathlib import Path
from typing import Any

from mrmend.core.errors import MrmendError
from mrmend.core.files import Record
from mrmend.core.hashing import digest

RELEASED = Path(__file__).with_name("released")


def source_digest(class_path: str) -> str:
    """Covers the class's module and the user's modules that it imports. Every Python agrees."""
    return digest({module: _plain(tree) for module, tree in _trees(class_path).items()})


def function_digest(path: str) -> str:
    """As `source_digest`, but without the functions and classes of its module that it cannot reach.

    So one file can hold several functions, and an edit to one leaves the others' results alone.
    """
    trees, (module, _, name) = _trees(path), path.partition(":")
    body = trees[module].body
    defined = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    reached = [n for n in body if n not in defined.values() or getattr(n, "decorator_list", None)]
    reached += [defined[first]] if (first := name.partition(".")[0]) in defined else []
    for statement in reached:  # It grows meanwhile.
        used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        reached += [defined[each] for each in used & defined.keys() if defined[each] not in reached]
    trees[module].body = [statement for statement in body if statement in reached]
    return digest({module: _plain(tree) for module, tree in trees.items()})


def with_sources(entries: Record) -> Record:
    """A section of the config, in which each entry that has a `function` gains its hash."""
    return entries | {
        name: entry | {"source": function_digest(entry["function"])}
        for name, entry in entries.items()
        if isinstance(entry, dict) and "function" in entry
    }


def released_digest(class_path: str) -> str:
    """The hash of 0.1.0 to 0.3.0, which also covered their supervised objective."""
    sources = {module: ast.unparse(tree) for module, tree in _trees(class_path).items()}
    objective = (RELEASED / "supervised.txt").read_text(encoding="utf-8")
    return digest(sources | {"mrmend.training.supervised": objective})


def _plain(node: Any, text: bool = False) -> Any:
    """A syntax tree as lists. Empty fields are left out, since each Python adds some."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {
            name: _plain(value, isinstance(node, ast.JoinedStr))
            for name, value in ast.iter_fields(node)
            if value
        }
        return [type(node).__name__, fields]
    if isinstance(node, list):  # Some Pythons end an f-string's format with an empty text.
        return [_plain(item) for item in node if getattr(item, "value", None) != "" or not text]
    return node


def _trees(class_path: str) -> dict[str, ast.Module]:
    module = class_path.partition(":")[0] if ":" in class_path else class_path.rpartition(".")[0]
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    places = spec and [*(spec.submodule_search_locations or [spec.origin or ""])]
    if not places or not _file(Path(places[0]).parent, module):
        raise MrmendError(
            f"Cannot find the module of '{class_path}'. Write `module:name`, with the "
            "module installed, on PYTHONPATH, or in the folder that the workflow runs in."
        )
    trees: dict[str, ast.Module] = {}
    _collect(Path(places[0]).parent, module, trees)
    return trees


def _collect(root: Path, module: str, trees: dict[str, ast.Module]) -> None:
    file = _file(root, module)
    if file is None or module in trees:
        return
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    trees[module], imports = _parsed(file, package)
    for name in imports:
        own_package = name.startswith(module.partition(".")[0])
        if own_package or (not package and (root / f"{name}.py").is_file()):
            _collect(root, name, trees)


def _file(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


def _parsed(file: Path, package: str) -> tuple[ast.Module, list[str]]:
    """The tree without its docstrings, and the modules that it may import."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise MrmendError(f"{file}, line {error.lineno}: {error.msg}.") from error
    imports = []
    documented = (ast.Module, ast.ClassDef, ast.FunctionDef)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imports += [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif isinstance(node, documented) and ast.get_docstring(node):
            del node.body[0]
    return tree, imports
