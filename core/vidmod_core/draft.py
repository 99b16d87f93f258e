"""Keeping the valid parts of a faulty deployment, so that all its mistakes are reported at once."""

from collections.abc import Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from vidmod_core.deployment import Choice, Deployment, problems_in


class Draft:
    """A deployment without its invalid parts, and the problems that were found in those."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self.problems: list[str] = []
        self.faulty: set[str] = set()  # These are the names of the tables that were left out.
        try:
            self.deployment = Deployment.model_validate(document)
        except ValidationError as error:
            self.problems += problems_in(error)
            self.deployment = self._salvaged(document)

    def _salvaged(self, document: Mapping[str, Any]) -> Deployment:
        parts: dict[str, Any] = {
            "decoder": _valid(Choice, document.get("decoder")) or Choice(use="")
        }
        for key, field in Deployment.model_fields.items():
            tables = document.get(key, {} if field.is_required() else field.default)
            if get_origin(field.annotation) is dict:
                model = get_args(field.annotation)[1]
                given = tables if isinstance(tables, Mapping) else {}
                found = {name: _valid(model, table) for name, table in given.items()}
                parts[key] = {name: table for name, table in found.items() if table}
                self.faulty |= found.keys() - parts[key].keys()
        return Deployment.model_construct(**parts)


def _valid(model: type[BaseModel], table: object) -> BaseModel | None:
    """Validate a table, dropping its wrong settings. Return None if it cannot do without them."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        wrong = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
        if not isinstance(table, Mapping) or not wrong & table.keys() or wrong & {"input", "query"}:
            return None
        return _valid(model, {key: value for key, value in table.items() if key not in wrong})
