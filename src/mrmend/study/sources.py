"""A hash of the code behind a model, found without importing it.

Comments, docstrings and layout are left out, so only an edit that could matter retrains a model.
"""

import ast
import importlib.util
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mrmend.core.errors import MrmendError
from mrmend.core.hashing import digest

_SHARED = ("mrmend.networks.registry",)


def source_digest(class_paths: Iterable[str]) -> str:
    """Covers each class's module, and the modules of its own package that it imports in turn."""
    sources: dict[str, str] = {}
    for path in class_paths:
        module = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
        top = module.partition(".")[0]
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
        places = spec and [*(spec.submodule_search_locations or [spec.origin or ""])]
        if not places or not _file(Path(places[0]).parent, module):
            raise MrmendError(
                f"Cannot find the module of '{path}'. Write `class: module:Class`, with the module "
                "installed, on PYTHONPATH, or in the folder that the workflow runs in."
            )
        _collect(Path(places[0]).parent, module, sources)
    return digest(sources)


def _collect(root: Path, module: str, sources: dict[str, str]) -> None:
    file = _file(root, module)
    if file is None or module in sources or module in _SHARED:
        return
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    sources[module], imports = _parsed(file, package, file.stat().st_mtime_ns)
    # Of mrmend, the networks count, and the modules of an objective that is a package.
    own = package if package.startswith("mrmend.training.") else "mrmend.networks."
    scope = (own, "mrmend.networks.") if module.startswith("mrmend.") else module.partition(".")[0]
    for name in imports:
        if name.startswith(scope) or (not package and (root / f"{name}.py").is_file()):
            _collect(root, name, sources)


def _file(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


@cache
def _parsed(file: Path, package: str, changed: int) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise MrmendError(f"{file}, line {error.lineno}: {error.msg}.") from error
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imports += [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.unparse(tree), imports
