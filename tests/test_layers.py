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


def python_imports():
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]
    }
    return {name: modules.keys() & imported(path, modules) for name, path in modules.items()}


def check_order(heading, uses):
    """Each layer uses only those in earlier rows of the table under that heading in the docs."""
    section = (ROOT / "docs/internals.md").read_text("utf-8").split(f"### {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    level = {layer: number for number, row in enumerate(rows) for layer in re.findall(r"`([\w/]*\w)[/.]\w*`", row)}
    assert {layer for pair in uses for layer in pair} == level.keys()
    assert not {(layer, used) for layer, used in uses if used != layer and level[used] >= level[layer]}


def test_no_python_module_depends_on_itself():
    graph = python_imports()
    assert "parakeet_cpp.convert" in graph["parakeet_cpp.model"]
    TopologicalSorter(graph).prepare()  # A CycleError lists the modules.


def test_each_python_package_uses_only_those_above_it_in_the_docs():
    def layer(module):
        if module == "parakeet_cpp.transcript.records":
            return "transcript/records"
        return module.split(".")[1] if "." in module else "model"  # The root exports `Model` and what it needs.

    graph = {name: used for name, used in python_imports().items() if not name.endswith(".__main__")}
    check_order("Python", {(layer(name), layer(module)) for name, used in graph.items() for module in used})


def test_each_cpp_folder_uses_only_those_above_it_in_the_docs():
    uses = {
        (path.relative_to(ROOT / "csrc").parts[0], used)
        for path in (ROOT / "csrc").glob("*/**/*.*")
        for used in re.findall(r'#\s*include "([^/"]+)/', path.read_text("utf-8"))
    }
    check_order("C++", uses)
