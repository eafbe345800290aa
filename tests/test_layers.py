"""Dependencies run one way, in Python and in C++."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import parakeet_cpp

ROOT = Path(__file__).parents[1]
PACKAGE = Path(parakeet_cpp.__file__).parent


def imported(path, modules):
    """Every module that a file names, inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in modules else node.module


def test_no_python_module_depends_on_itself():
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]
    }
    graph = {name: modules.keys() & imported(path, modules) for name, path in modules.items()}
    assert "parakeet_cpp.convert" in graph["parakeet_cpp.model"]
    TopologicalSorter(graph).prepare()  # A CycleError lists the modules.


def test_each_cpp_folder_uses_only_those_above_it_in_the_docs():
    rows = re.findall(r"^\| (`\w+/`.*?) \|", (ROOT / "docs/internals.md").read_text("utf-8"), re.MULTILINE)
    level = {folder: number for number, row in enumerate(rows) for folder in re.findall(r"`(\w+)/`", row)}
    uses = {
        (path.relative_to(ROOT / "csrc").parts[0], used)
        for path in (ROOT / "csrc").glob("*/**/*.*")
        for used in re.findall(r'#\s*include "([^/"]+)/', path.read_text("utf-8"))
    }
    assert {folder for folder, _ in uses} == level.keys()
    assert not {(folder, used) for folder, used in uses if used != folder and level[used] >= level[folder]}
