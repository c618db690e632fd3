"""No module imports one that imports it, and each layer imports only from those before it."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "python"
IO_LAYERS = re.findall(r"^pub mod (\w+);", (ROOT / "rust/io/src/lib.rs").read_text("utf-8"), re.M)
OPTIONAL_PARTS = ("comparison", "datasets", "baselines", "torch", "spark")


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def python_imports():
    """Also those within functions and those for type checking."""
    modules = {module_name(path): path for path in PACKAGE.rglob("*.py*") if path.suffix != ".pyc"}
    graph = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {own if own in modules else node.module for own in inner}
    return {name: imported & modules.keys() for name, imported in graph.items()}


def test_python_has_no_import_circle():
    order = list(TopologicalSorter(python_imports()).static_order())
    assert order.index("ranktally.errors") < order.index("ranktally._ranks")


def test_python_layers():
    def layer(name):
        part = [*name.split("."), ""][1]
        if part in ("cli", "__main__"):
            return 3
        if part in ("errors", "_numpy", "_types", "_convert"):
            return 0
        return 2 if part in ("", *OPTIONAL_PARTS) else 1

    for name, imported in python_imports().items():
        assert not {own for own in imported if layer(own) > layer(name)}, name


def rust_imports(crate):
    """The top-level modules that each one names, directly or through the crate's re-exports."""
    source = ROOT / "rust" / crate / "src"
    library = (source / "lib.rs").read_text("utf-8")
    owners = {name: name for name in re.findall(r"mod (\w+);", library)} | {"bail": "error"}
    graph = {name: set() for name in re.findall(r"mod (\w+);", library)}
    for module, names in re.findall(r"pub use (\w+)::([^;]+);", library):
        owners |= dict.fromkeys(re.findall(r"\w+", names), module)
    for path in source.rglob("*.rs"):
        module = path.relative_to(source).parts[0].removesuffix(".rs")
        code = path.read_text("utf-8").partition("#[cfg(test)]\nmod tests {")[0]
        if module in graph and path.name != "tests.rs":
            for names in re.findall(r"\bcrate::(\{[^;]+|\w+)", code):
                graph[module] |= {owners.get(name) for name in re.findall(r"\w+", names)}
    return {name: (imported & graph.keys()) - {name} for name, imported in graph.items()}


@pytest.mark.parametrize("crate", ["core", "io", "python"])
def test_rust_has_no_import_circle(crate):
    graph = rust_imports(crate)
    assert any(graph.values())
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()


def test_the_layers_of_the_reader():
    for name, imported in rust_imports("io").items():
        assert imported <= set(IO_LAYERS[: IO_LAYERS.index(name)]), name


def test_one_place_opens_files():
    for path in (ROOT / "rust").glob("*/src/**/*.rs"):
        if "source" not in path.parts and path.name != "tests.rs":
            assert not re.search(r"\bFile::(open|create)|\bfs::[a-z]", path.read_text("utf-8")), (
                path
            )
