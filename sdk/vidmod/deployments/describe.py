"""Components, deployments and results, described for people and for editors."""

from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_jsonable_python

from vidmod.deployments.presets import PRESETS
from vidmod.results import Added, Bank, Event, Failed, Hits, Info, Item, Policy, Result, Verdict
from vidmod_core import Mark
from vidmod_core.deployment import Deployment
from vidmod_core.hooks import HOOKS
from vidmod_core.registry import Offer, Registry

SchemaName = Literal["deployment", "results"]
_DRAFT = "https://json-schema.org/draft/2020-12/schema"


class Option(Result):
    name: str
    required: bool
    default: JsonValue
    description: str


class Description(Result):
    """An installed component."""

    kind: str
    name: str
    plugin: str
    trainable: bool
    extra: str | None
    """The optional extra of its package that it needs."""
    summary: str
    inputs: list[str]
    query_inputs: list[str]
    outputs: dict[str, str]
    answers: list[str]
    judges: list[str]
    """The parts of a policy that it judges."""
    options: list[Option]
    settings: list[Option]
    """The settings of its trainer."""
    card: str | None
    """Where its own weights come from, in Markdown."""

    def wiring(self) -> dict[str, str]:
        """What goes in and out, in words."""
        facts = {
            "inputs": self.inputs,
            "inputs of a query": self.query_inputs,
            "outputs": [f"{name} ({kind})" for name, kind in self.outputs.items()],
            "answers": self.answers,
            "judges": self.judges,
            "needs the extra": [self.extra] if self.extra else [],
        }
        return {fact: ", ".join(values) for fact, values in facts.items() if values}


def components() -> list[Description]:
    """Every installed component with its options, as `vidmod plugins` shows them."""
    return describe_all(Registry())


def describe_all(registry: Registry) -> list[Description]:
    offers = sorted(registry.offers, key=lambda o: (list(HOOKS).index(o.kind), o.component.name))
    return [_description(offer) for offer in offers]


def _description(offer: Offer) -> Description:
    component = offer.component
    fields = component.options.model_fields
    weights = (fields[name].default for name in sorted(component.options.marked(Mark.WEIGHTS)))
    cards = [path.with_suffix(".md") for path in weights if isinstance(path, Path)]
    return Description(
        kind=offer.kind,
        name=component.name,
        plugin=offer.plugin,
        trainable=component.training is not None,
        extra=component.extra,
        summary=component.summary,
        inputs=[*component.takes, "..."] if component.takes_more else list(component.takes),
        query_inputs=list(component.query_takes or ()),
        outputs=dict(component.gives),
        answers=list(component.answers),
        judges=list(component.judges),
        options=_options(fields),
        settings=_options(component.training.settings.model_fields if component.training else {}),
        card="\n".join(c.read_text(encoding="utf-8") for c in cards if c.is_file()) or None,
    )


def _options(fields: dict[str, Any]) -> list[Option]:
    options = []
    for name, field in fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = (
            default.name if isinstance(default, Path) else to_jsonable_python(default, fallback=str)
        )
        is_weights = Mark.WEIGHTS in field.metadata
        text = field.description or ("A file from `vidmod train`." if is_weights else "")
        options.append(
            Option(name=name, required=field.is_required(), default=shown, description=text)
        )
    return options


def json_schema(name: SchemaName) -> dict[str, Any]:
    """The JSON Schema of a deployment file, or of any line of results that `--json` prints."""
    if name == "results":
        lines = TypeAdapter[Any](
            Verdict | Event | Hits | Added | Failed | Item | Bank | Policy | Info
        )
        return {"$schema": _DRAFT, **lines.json_schema(mode="serialization")}
    schema = Deployment.model_json_schema()
    parent = {"anyOf": [{"enum": list(PRESETS)}, {"type": "string", "pattern": r"[./\\]"}]}
    schema["properties"]["extends"] = {
        "anyOf": [parent, {"type": "array", "items": parent}],
        "description": "Presets and deployment files to build on. Later ones win.",
    }
    # A file that extends a preset gives only what differs, and `false` for a table that it drops.
    partial = _without_required(schema)
    for table in partial["properties"].values():
        if "patternProperties" in table:
            (pattern, entry), *_ = table["patternProperties"].items()
            table["patternProperties"] = {pattern: {"anyOf": [entry, {"const": False}]}}
    definitions = schema.pop("$defs") | {f"Some{k}": v for k, v in partial.pop("$defs").items()}
    choice = {"if": {"required": ["extends"]}, "then": partial, "else": schema}
    return {"$schema": _DRAFT, "title": "vidmod deployment", "$defs": definitions, **choice}


def _without_required(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_required(value) for value in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return {"$ref": schema["$ref"].replace("$defs/", "$defs/Some")}
    return {key: _without_required(value) for key, value in schema.items() if key != "required"}
