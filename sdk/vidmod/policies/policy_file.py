"""Reading policies from a TOML file, with a table `[policies.NAME]` for each."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from vidmod.deployments.load import read_document
from vidmod.media.sources import PathLike
from vidmod_core import DeploymentError, QueryError
from vidmod_core.deployment import problems_in

STARTER = Path(__file__).with_name("starter.toml")
_Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sentences: _Texts | None = None
    examples: _Texts | None = None
    unlike: _Texts | None = None
    words: _Texts | None = None
    readers: _Texts | None = None
    classes: _Texts | None = None
    threshold: float | None = None


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    policies: dict[str, _Table] = {}


def read_policies(path: PathLike | None = None) -> dict[str, dict[str, Any]]:
    """For each policy of a file, the keywords for `Store.set_policy`.

    Without a path, the starter policies are read. Examples are relative to the file's folder.
    """
    file = STARTER if path is None else Path(path)
    try:
        tables = _File.model_validate(read_document(file, "a file of policies")).policies
    except DeploymentError as error:
        raise QueryError(str(error)) from error
    except ValidationError as error:
        raise QueryError(f"{file}: " + "\n  ".join(problems_in(error))) from error
    if not tables:
        raise QueryError(f"{file} has no table [policies.NAME], so it holds no policy.")
    found = {name: table.model_dump(exclude_none=True) for name, table in tables.items()}
    for keywords in found.values():
        for role in keywords.keys() & {"examples", "unlike"}:
            keywords[role] = [file.parent / example for example in keywords[role]]
    return found
