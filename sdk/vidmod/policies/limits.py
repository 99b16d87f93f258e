"""What a policy must and may hold."""

from typing import Any

from vidmod.storage.catalog import is_storable
from vidmod.storage.policies import PolicyRows, StoredPolicy, sample_of
from vidmod_core import QueryError

MOST_POLICIES = 1000
_MOST_NAME_CHARACTERS, _MOST_TEXT_CHARACTERS = 200, 1000
MOST_OF = {"sentences": 64, "words": 10_000, "classes": 1000, "examples": 1000, "unlike": 1000}
_MOST_FEATURE_BYTES = 64_000_000  # Every process that checks holds them.


def check_policy(stored: StoredPolicy) -> None:
    policy = stored.policy
    if not _is_text(policy.name, _MOST_NAME_CHARACTERS):
        raise QueryError(f"its name must be text of 1 to {_MOST_NAME_CHARACTERS} characters.")
    check_sizes(dict(policy))
    if not (policy.sentences or policy.examples or policy.words or policy.classes):
        raise QueryError("it says nothing of what to flag. Give a sentence, an example or words.")
    if policy.unlike and not (policy.sentences or policy.examples):
        raise QueryError("counter-examples need a sentence or an example to differ from.")
    unlike = set(map(sample_of, policy.unlike))
    if both := [example.name for example in policy.examples if sample_of(example) in unlike]:
        raise QueryError(f'"{both[0]}" is both an example and a counter-example.')


def check_sizes(values: dict[str, Any]) -> None:
    for key, most in MOST_OF.items():
        if len(values.get(key, ())) > most:
            raise QueryError(
                f"a policy can have {most:,} {key.replace('unlike', 'counter-examples')}."
            )
    for key in ("sentences", "words", "classes", "readers"):
        if not all(_is_text(text, _MOST_TEXT_CHARACTERS) for text in values.get(key, ())):
            raise QueryError(f"{key} must be texts of 1 to {_MOST_TEXT_CHARACTERS:,} characters.")


def check_bytes(rows: PolicyRows) -> None:
    if sum(map(len, rows.values())) > _MOST_FEATURE_BYTES:
        raise QueryError(
            f"the features of its examples are over {_MOST_FEATURE_BYTES // 10**6} MB. "
            "Use fewer or shorter clips."
        )


def _is_text(text: object, most: int) -> bool:
    return isinstance(text, str) and is_storable(text) and bool(text.strip()) and len(text) <= most
