"""Describe the public Python names in Markdown, from their signatures and docstrings."""

import ast
import re
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
SDK_PAGE, PLUGIN_PAGE = "api.md", "api-plugins.md"
_LINE_LENGTH = 88
_PUBLIC_DUNDERS = ("__call__", "__getitem__", "__len__")

Names = Mapping[str, griffe.Object]
"""Classes, functions and values, by the dotted name that a program imports them with."""


def api_pages() -> dict[str, str]:
    """Return the text of each page, by its file name."""
    loader = griffe.GriffeLoader(search_paths=[ROOT / "core", ROOT / "sdk"], allow_inspection=False)
    core, sdk = loader.load("vidmod_core"), loader.load("vidmod")
    sdk_sections = {
        "vidmod": _exports(sdk),
        "vidmod.training": {"vidmod.training.train": sdk["training.train"]},
        "vidmod.evaluation": _exports(sdk["evaluation"]),
    }
    plugin_sections = {
        "vidmod_core": _exports(core),
        "vidmod_core.testing": _exports(core["testing"]),
    }
    sdk_names, plugin_names = _flattened(sdk_sections), _flattened(plugin_sections)
    plugin_links = [f'<a id="{n}"></a>{_link(n, PLUGIN_PAGE)}' for n in plugin_names]
    sdk_page = [
        "# Python API",
        "These are the names that a program may import. `help(vidmod.Store)` shows the same text, "
        "and the [Python guide](../guides/python.md) has examples.",
        "Results such as `Verdict` are frozen pydantic models, so `model_dump_json()` serialises "
        "them. [Results](results.md) explains their fields at more length.",
        *_sections(loader, sdk_sections, on_other_page=plugin_names),
        "## Plugins",
        f"The [plugin API]({PLUGIN_PAGE}) describes these names:",
        ",\n".join(plugin_links) + ".",
    ]
    plugin_page = [
        "# Plugin API",
        "These are the names that a plugin may import. [Plugins](plugins.md) explains how they fit "
        f"together, and the [Python API]({SDK_PAGE}) has the names for programs.",
        *_sections(loader, plugin_sections, on_other_page=sdk_names),
    ]
    return {SDK_PAGE: "\n\n".join(sdk_page) + "\n", PLUGIN_PAGE: "\n\n".join(plugin_page) + "\n"}


def _exports(module: griffe.Object | griffe.Alias) -> Names:
    """Return the names in a module's `__all__`: functions, then classes, then errors and values."""
    found = {f"{module.path}.{name}": _target(module[str(name)]) for name in module.exports or ()}

    def rank(name: str) -> tuple[bool, ...]:
        one = found[name]
        return not one.is_function, one.name != "Store", one.is_attribute, name.endswith("Error")

    return {name: found[name] for name in sorted(found, key=rank)}


def _target(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if isinstance(member, griffe.Alias) else member


def _flattened(sections: Mapping[str, Names]) -> Names:
    return {name: one for names in sections.values() for name, one in names.items()}


def _link(name: str, page: str = "") -> str:
    return f"[`{name.rpartition('.')[2]}`]({page}#{name})"


def _sections(
    loader: griffe.GriffeLoader, sections: Mapping[str, Names], on_other_page: Names
) -> Iterator[str]:
    for module, names in sections.items():
        yield f"## `{module}`"
        yield from _docstring(loader.modules_collection[module])
        yield ",\n".join(map(_link, names)) + "."
        for name, one in names.items():
            yield from _describe(one, name, name, "###")
    yield "## Types in the signatures"
    yield "The signatures above mention these types. A program does not need to import them."
    for one in _mentioned_types(_flattened(sections).values(), on_other_page.values()):
        yield from _describe(one, one.name, one.path, "###", with_methods=False)


def _mentioned_types(
    public: Iterable[griffe.Object], described_elsewhere: Iterable[griffe.Object]
) -> list[griffe.Object]:
    """Find the type aliases and records that public signatures use but no module exports."""
    waiting = [(one, True) for one in public]
    seen = {one.path for one, _ in waiting} | {one.path for one in described_elsewhere}
    found = []
    while waiting:
        one, with_methods = waiting.pop()
        for used in _types_used(one, with_methods):
            if used.path not in seen and _is_alias_or_record(used):
                seen.add(used.path)
                found.append(used)
                waiting.append((used, False))
    return sorted(found, key=lambda one: (one.name, one.path))


def _is_alias_or_record(one: griffe.Object) -> bool:
    if isinstance(one, griffe.Class):
        return any("property" not in field.labels for field in _fields(one))
    return one.is_attribute and not one.name.startswith("_") and len(one.name) > 1


def _types_used(one: griffe.Object, with_methods: bool = True) -> Iterator[griffe.Object]:
    """Yield vidmod's own names in the annotations of a function, a class or a type alias."""
    expressions: list[object] = []
    if isinstance(one, griffe.Class):
        for member in [*_fields(one), *(_methods(one) if with_methods else ())]:
            yield from _types_used(member)
    elif isinstance(one, griffe.Function):
        expressions = [one.returns, *(parameter.annotation for parameter in one.parameters)]
    elif isinstance(one, griffe.Attribute):
        is_alias = isinstance(one.parent, griffe.Module)
        expressions = [_without_metadata(one.annotation or (one.value if is_alias else None))]
    for expression in expressions:
        for part in expression.iterate(flat=True) if isinstance(expression, griffe.Expr) else ():
            if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("vidmod"):
                yield _target(one.modules_collection[part.canonical_path])


def _without_metadata(annotation: str | griffe.Expr | None) -> str | griffe.Expr | None:
    """Reduce `Annotated[float, ...]` to `float`."""
    match annotation:
        case griffe.ExprSubscript(left, griffe.ExprTuple(elements)) if str(left) == "Annotated":
            return elements[0]
    return annotation


def _fields(owner: griffe.Class) -> list[griffe.Attribute]:
    """Return the public fields and properties, with those of the base classes first."""
    members = {n: m for base in [*owner.mro()[::-1], owner] for n, m in base.members.items()}
    return [
        member
        for name, member in members.items()
        if isinstance(member, griffe.Attribute) and name[0] != "_" and name != "model_config"
    ]


def _methods(owner: griffe.Class) -> list[griffe.Function]:
    """Return the public methods, except those that the reference lists under a base class."""
    members = {n: m for base in [*_inner_bases(owner), owner] for n, m in base.members.items()}
    return [
        member
        for name, member in members.items()
        if isinstance(member, griffe.Function) and (name[0] != "_" or name in _PUBLIC_DUNDERS)
    ]


def _inner_bases(owner: griffe.Class) -> list[griffe.Class]:
    """Return the base classes that their package does not export, the most basic first."""
    return [base for base in owner.mro()[::-1] if base.name not in base.package.members]


def _describe(
    one: griffe.Object, title: str, anchor: str, heading: str, with_methods: bool = True
) -> Iterator[str]:
    yield f'<a id="{anchor}"></a>\n\n{heading} `{title}`'
    if isinstance(one, griffe.Function):
        yield _code(_signature(one, one.name))
        yield from _docstring(one)
    elif isinstance(one, griffe.Attribute):
        yield _code(f"{one.name} = {one.value}")
        yield from _docstring(one)
    elif isinstance(one, griffe.Class):
        inner = {base.name for base in _inner_bases(one)}
        if bases := [f"`{base}`" for base in one.bases if str(base) not in inner]:
            yield f"Based on {', '.join(bases)}."
        yield from _docstring(one)
        if with_methods:
            yield from _constructor(one)
        yield from _field_table(_fields(one))
        for method in _methods(one) if with_methods else ():
            name = method.name
            yield from _describe(method, f"{one.name}.{name}", f"{anchor}.{name}", "####")


def _constructor(owner: griffe.Class) -> Iterator[str]:
    """Describe `__init__` if it has a docstring. Without one, users have no need to call it."""
    method = owner.members.get("__init__")
    if isinstance(method, griffe.Function) and method.docstring:
        yield _code(_signature(method, owner.name).removesuffix(" -> None"))
        yield from _docstring(method)


def _signature(function: griffe.Function, name: str) -> str:
    kinds = griffe.ParameterKind
    stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}
    parts: list[str] = []
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is kinds.keyword_only and not any(p.startswith("*") for p in parts):
            parts.append("*")
        star = stars.get(parameter.kind, "") if parameter.kind else ""
        default = "" if star or parameter.default is None else f" = {parameter.default}"
        parts.append(f"{star}{parameter.name}: {parameter.annotation}{default}")
    labels = sorted(function.labels & {"classmethod", "staticmethod"})
    decorators = "".join(f"@{label}\n" for label in labels)
    line = f"{name}({', '.join(parts)}) -> {function.returns}"
    if len(line) > _LINE_LENGTH:
        line = f"{name}(\n" + "".join(f"    {p},\n" for p in parts) + f") -> {function.returns}"
    return decorators + line


def _field_table(fields: Iterable[griffe.Attribute]) -> Iterator[str]:
    rows = []
    for field in fields:
        default, description = _default_and_description(field)
        text = field.docstring.value if field.docstring else description or _comment_on(field)
        kind = _without_metadata(field.annotation)
        cells = [
            f"`{field.name}`",
            _code_cell(kind),
            "read-only" if "property" in field.labels else _code_cell(default),
            " ".join(text.split()).replace("|", "&#124;"),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    if rows:
        yield "\n".join(["| Field | Type | Default | Meaning |", "|---|---|---|---|", *rows])


def _default_and_description(field: griffe.Attribute) -> tuple[object, str]:
    """Read a field's value, looking inside pydantic's `Field` and the dataclasses' `field`."""
    value = field.value
    if not isinstance(value, griffe.ExprCall) or str(value.function).lower() != "field":
        return value, ""
    given = {a.name: a.value for a in value.arguments if isinstance(a, griffe.ExprKeyword)}
    description = ast.literal_eval(str(given.get("description", "''")))
    if isinstance(factory := given.get("default_factory"), griffe.ExprLambda):
        return factory.body, description
    return f"{factory}()" if factory else given.get("default"), description


def _comment_on(field: griffe.Attribute) -> str:
    """Return the comment at the end of the line that declares a field."""
    return _comments_in(Path(str(field.filepath))).get(field.endlineno or 0, "")


@cache
def _comments_in(path: Path) -> dict[int, str]:
    with path.open("rb") as file:
        tokens = list(tokenize.tokenize(file.readline))
    return {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}


def _docstring(one: griffe.Object) -> Iterator[str]:
    """Yield a docstring's paragraphs. One that is laid out in columns keeps its layout."""
    for paragraph in one.docstring.value.split("\n\n") if one.docstring else ():
        has_columns = all(re.search(r"\S  +\S", line) for line in paragraph.splitlines())
        yield f"```text\n{paragraph}\n```" if has_columns else paragraph


def _code(text: str) -> str:
    return f"```python\n{text}\n```"


def _code_cell(value: object) -> str:
    """GitHub and MkDocs disagree on how to escape a bar in a table, so write "or" for a union."""
    return "" if value is None else " or ".join(f"`{part}`" for part in str(value).split(" | "))
