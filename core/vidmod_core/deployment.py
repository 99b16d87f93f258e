"""The schema of a deployment file: which components to use, and how lanes wire them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from vidmod_core.components import Question
from vidmod_core.errors import DeploymentError
from vidmod_core.sampling import Sampling

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
Streams = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Choice(_Table):
    """A component by name. Every other key is one of its options."""

    model_config = ConfigDict(extra="allow")

    use: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class StageChoice(Choice):
    input: Streams = Field(default=["frames"], description='Samplings, stages or "stage.output".')


class MatcherChoice(Choice):
    input: Streams = Field(description="What it reads of an item; the catalog keeps these.")
    query: Streams | None = Field(
        default=None, description="What it reads of a query, if that differs."
    )

    @property
    def query_input(self) -> list[str]:
        return self.query or self.input


class Lane(_Table):
    """One way to answer a question: an index finds candidates and a matcher scores them."""

    answers: list[Question] = Field(min_length=1)
    input: str = Field(description="The stream of an item that the index holds.")
    query: str | None = Field(default=None, description="The stream to look up, if that differs.")
    index: str
    matcher: str
    candidates: int = Field(
        default=4,
        ge=1,
        le=100,
        description="Items to match for each query row, or for each hit wanted.",
    )
    context_seconds: float = Field(
        default=16.0,
        gt=0,
        description="How much of an item the matcher sees around each neighbour.",
    )
    threshold: float = Field(
        default=0.5, gt=0, le=1, description="`check` flags from this score up."
    )
    min_similarity: float | None = Field(
        default=None, description="A neighbour that the index scores lower is no candidate."
    )
    bonus: float = Field(
        default=0.0, description="Added to the scores of its hits, to rank them among other lanes'."
    )
    on_request: bool = Field(default=False, description="`search` runs it only if it is named.")

    @property
    def query_input(self) -> str:
        return self.query or self.input


class Signal(_Table):
    """A figure that `check` reports about an upload: the highest of a stream of scores."""

    input: str
    gate: float = Field(
        default=0.0, ge=0, le=1, description="Flag nothing when the signal is below this."
    )


class Deployment(_Table):
    window_seconds: float = Field(default=48.0, ge=1, le=600, description="Video held at one time.")
    overlap_seconds: float = Field(
        default=8.0, ge=0, le=600, description="How much of the window before a matcher sees again."
    )
    decoder: Choice
    samplings: dict[Name, Sampling] = {"frames": Sampling()}
    encoders: dict[Name, StageChoice] = {}
    aggregators: dict[Name, StageChoice] = {}
    indexes: dict[Name, Choice]
    matchers: dict[Name, MatcherChoice]
    lanes: dict[Name, Lane] = Field(min_length=1)
    signals: dict[Name, Signal] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise DeploymentError(f"{path}: {error.strerror}. Name a deployment file.") from error
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise DeploymentError(f"{path}: not TOML in UTF-8: {error}") from error
        except ValidationError as error:
            raise DeploymentError(f"{path}: " + "\n  ".join(problems_in(error))) from error


def problems_in(error: ValidationError, *prefix: str) -> list[str]:
    """Each of pydantic's findings as "key.path: what is wrong"."""
    return [
        ".".join([*prefix, *map(str, problem["loc"])])
        + ": "
        + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
        for problem in error.errors()
    ]
