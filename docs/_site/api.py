"""A MkDocs hook that writes a reference page for each package: its public names, and the types that they return."""

from collections.abc import Iterator
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PACKAGES = ("spectral", "conic", "empirical")
MODULES = (*PACKAGES, "empirical.measure")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages api/MODULE.md."""
    loader = griffe.GriffeLoader(search_paths=[ROOT], allow_inspection=False)
    for package in PACKAGES:
        loader.load(package)
    code = loader.modules_collection

    exported = {module: exports_of(code[module]) for module in MODULES}
    results = result_types([item for items in exported.values() for item in items])
    for module, items in exported.items():
        own_results = [kind for kind in results if home_of(kind) == module]
        files.append(File.generated(config, f"api/{module}.md", content=page(code[module], items, own_results)))
    return files


def exports_of(module: griffe.Module) -> list[griffe.Alias]:
    """Return the names of `__all__`, less the modules, which have pages of their own."""
    members = [module[str(name)] for name in module.exports]
    return [member for member in members if not member.is_module]


def result_types(exported: list[griffe.Alias]) -> list[griffe.Class]:
    """Return the classes that are not exported, but that a public function or attribute can return."""
    found = {item.canonical_path: item for item in exported}
    waiting = list(exported)
    while waiting:
        for kind in classes_returned_by(waiting.pop()):
            if kind.canonical_path not in found:
                found[kind.canonical_path] = kind
                waiting.append(kind)
    return sorted(list(found.values())[len(exported) :], key=lambda kind: kind.name)


def classes_returned_by(item: griffe.Object | griffe.Alias) -> Iterator[griffe.Class]:
    """Yield the project's classes in the type of a function's result, of an attribute or of a class's members."""
    if not item.is_class:
        yield from classes_named_in(item.annotation, item.modules_collection)
        return
    for base in item.bases:
        if isinstance(base, griffe.ExprSubscript):  # Such as dict[Word, MixedState].
            yield from classes_named_in(base.slice, item.modules_collection)
    for name, member in item.all_members.items():
        if not name.startswith("_"):
            yield from classes_returned_by(member)


def classes_named_in(annotation: griffe.Expr | str | None, code: griffe.ModulesCollection) -> Iterator[griffe.Class]:
    """Yield the project's classes in a type annotation."""
    if not isinstance(annotation, griffe.Expr):
        return
    for part in annotation.iterate(flat=True):
        if isinstance(part, griffe.ExprName) and part.canonical_path.partition(".")[0] in PACKAGES:
            named = code[part.canonical_path]
            if named.is_class:
                yield code[named.canonical_path]


def home_of(kind: griffe.Class) -> str:
    """Return the innermost public module that holds a class."""
    return max((module for module in MODULES if kind.path.startswith(f"{module}.")), key=len)


def page(module: griffe.Module, items: list[griffe.Alias], results: list[griffe.Class]) -> str:
    """Return the Markdown of one module's page, in which mkdocstrings expands each line that starts with `:::`."""
    sections = {
        "Functions": [entry(item) for item in items if item.is_function],
        "Classes and types": [entry(item) for item in items if not item.is_function],
        "Other results": [entry(kind, show_root_full_path=False) for kind in results],
    }
    parts = [f"# {module.path}", entry(module, members=False, show_root_heading=False, show_root_toc_entry=False)]
    for title, entries in sections.items():
        if entries:
            parts += [f"## {title}", *entries]
    return "\n\n".join(parts)


def entry(item: griffe.Object | griffe.Alias, **options: bool) -> str:
    """Return the mkdocstrings block for one object."""
    return f"::: {item.path}\n    options: {options}"
