"""The code that a stage runs, found from its imports, and a hash of what that code means.

Comments, docstrings and layout do not count, and every supported Python gives the same hash.
"""

import ast
import posixpath
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Self

from reid_core.errors import BadInput
from reid_core.storage.formats import content_hash, value_fingerprint

PACKAGES = ("reid_core", "tasks")
# It repeats paths that dvc.yaml declares, so a new stage's line in it must not retrain.
UNHASHED = "tasks/stage/paths.py"
# These fields differ between versions of Python, or follow from the rest.
UNHASHED_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")


class Code:
    """The packages' files, by their paths from the top of the project."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files

    @classmethod
    def in_folder(cls, root: Path) -> Self:
        patterns = [
            f"{package}/**/{end}" for package in PACKAGES for end in ("*.py", "templates/*")
        ]
        found = (file for pattern in patterns for file in root.glob(pattern) if file.is_file())
        return cls({file.relative_to(root).as_posix(): file.read_bytes() for file in found})

    def files_of(self, stage: str) -> list[str]:
        """Return the modules that the stage imports at any depth, and their templates."""
        modules: set[str] = set()
        pending = [f"tasks.{stage}"]
        while pending:
            module = pending.pop()
            stem = module.replace(".", "/")
            for file in {f"{stem}.py", f"{stem}/__init__.py"} & self._files.keys() - modules:
                modules.add(file)
                pending += [module.rpartition(".")[0], *_parse(file, self._files[file])[0]]
        folders = {f"{posixpath.dirname(file)}/templates" for file in modules}
        templates = (file for file in self._files if posixpath.dirname(file) in folders)
        return sorted([*modules, *templates])

    def hash_of(self, stage: str) -> str:
        """Return the hash of the stage's code."""

        def meaning(file: str) -> str:
            content = self._files[file]
            return _parse(file, content)[1] if file.endswith(".py") else content_hash(content)

        files = (file for file in self.files_of(stage) if file != UNHASHED)
        return value_fingerprint({file: meaning(file) for file in files})


@cache
def _parse(file: str, content: bytes) -> tuple[list[str], str]:
    """Return the modules that the file may import, and the hash of its meaning."""
    try:
        tree = ast.parse(content, file)
    except SyntaxError as error:
        raise BadInput(f"{file}, line {error.lineno}, is not valid Python: {error.msg}.") from error
    return list(_imports(tree, file)), content_hash(_canonical(tree).encode())


def _imports(parent: ast.AST, file: str) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = file.split("/")[: -node.level] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif not isinstance(node, ast.expr):  # most nodes are expressions, which hold no import
            yield from _imports(node, file)


def _canonical(node: object) -> str:
    """Like `ast.dump`, which is not used since its output changes with Python's version."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return f"[{','.join(_canonical(item) for item in node if not _is_docstring(item))}]"
    if isinstance(node, ast.JoinedStr):  # some versions put empty strings into an f-string
        return f"f{_canonical([part for part in node.values if getattr(part, 'value', 1) != ''])}"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (
        f"{name}={_canonical(value)}"
        for name, value in sorted(ast.iter_fields(node))
        if name not in UNHASHED_FIELDS and value is not None
    )
    return (
        f"{type(node).__name__}({','.join(field for field in fields if not field.endswith('=[]'))})"
    )


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
