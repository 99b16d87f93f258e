"""The command `policy`: `set`, `load`, `list` and `remove`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Json, PolicyName, repeated
from vidmod.policies.policy_file import STARTER
from vidmod_core.errors import suggest

_KEYWORDS = {
    "text": "sentences",
    "example": "examples",
    "unlike": "unlike",
    "words": "words",
    "class": "classes",
    "reader": "readers",
}
_MOST_SHOWN = 3


def set_policy(
    context: typer.Context,
    name: PolicyName,
    sentences: Annotated[
        list[str] | None, repeated("--text", "SENTENCE", "What breaks it, as a caption would say")
    ] = None,
    examples: Annotated[
        list[str] | None, repeated("--example", "PATH", "A picture, clip or folder that breaks it")
    ] = None,
    unlike: Annotated[
        list[str] | None, repeated("--unlike", "PATH", "One that does not break it")
    ] = None,
    words: Annotated[
        list[str] | None, repeated("--words", "PATTERN", "Words in a code, on screen or spoken")
    ] = None,
    readers: Annotated[
        list[str] | None,
        repeated("--reader", "NAME", "Look for words only here: codes, screen or speech"),
    ] = None,
    classes: Annotated[
        list[str] | None, repeated("--class", "NAME", "A class of the deployment's classifier")
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(metavar="T", help="Over 0, up to 1; or `default`. Higher flags less."),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add to the parts that it has, and replace none.")
    ] = False,
    clear: Annotated[
        list[str] | None, repeated("--clear", "PART", f"Empty one of: {', '.join(_KEYWORDS)}")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a policy, or change it. Each part that is given is replaced, and the others stay.

    Example: `vidmod policy set guns --text "a gun" --unlike toys/`
    """
    if part := next((part for part in clear or () if part not in _KEYWORDS), None):
        raise vidmod.QueryError(f'a policy has no part "{part}" ({suggest(part, _KEYWORDS)}).')
    if add and clear:
        raise vidmod.QueryError("give --add or --clear, not both.")
    given = zip(
        _KEYWORDS.values(), (sentences, examples, unlike, words, classes, readers), strict=True
    )
    keywords: dict[str, Any] = {_KEYWORDS[part]: [] for part in clear or ()}
    keywords |= {keyword: values for keyword, values in given if values}
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        chosen = _threshold(threshold)
        policy = store.set_policy(name, threshold=chosen, extend=add, track=bars.track, **keywords)
    _print([policy], as_json)


def load(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(help="A TOML file; by default the starter policies.")
    ] = None,
    only: Annotated[list[str] | None, repeated("--only", "NAME", "Only this policy")] = None,
    as_json: Json = False,
) -> None:
    """Set the policies of a file, as `policy set` would: parts that the file leaves out stay.

    Example: `vidmod policy load --only gun --only fire`

    Exits 0, or 2 if any could not be set.
    """
    known, done = vidmod.read_policies(file), []
    if name := next((name for name in only or () if name not in known), None):
        raise vidmod.QueryError(f'the file has no policy "{name}" ({suggest(name, known)}).')
    wanted = list(dict.fromkeys(only or known))
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        for name in bars.track(wanted, "setting", len(wanted)):
            try:
                done.append(store.set_policy(name, **known[name]))
            except (vidmod.QueryError, vidmod.MediaError) as error:
                terminal.complain(str(error))
    _print(done, as_json)
    if file is None:
        terminal.say(f"Only some starter policies were measured. {STARTER} says which.")
    raise typer.Exit(0 if len(done) == len(wanted) else terminal.FAILED)


def list_policies(context: typer.Context, as_json: Json = False) -> None:
    """List the policies, in order of name."""
    with vidmod.open(context.obj) as store:
        _print(store.policies(), as_json)


def remove(context: typer.Context, name: PolicyName) -> None:
    """Erase a policy and the features of its examples."""
    with vidmod.open(context.obj) as store:
        store.remove_policy(name)
    terminal.say(f'removed policy "{name}"')


def _threshold(text: str | None) -> float | Literal["default"] | None:
    if text is None or text == "default":
        return None if text is None else "default"
    try:
        return float(text)
    except ValueError:
        raise vidmod.QueryError(f'the threshold is "{text}". Write 0.7, say, or default.') from None


def _print(policies: Iterable[vidmod.Policy], as_json: bool) -> None:
    if as_json:
        for policy in policies:
            terminal.print_json(policy)
        return
    rows = [
        (
            policy.name,
            _some(policy.sentences),
            len(policy.examples) or "",
            len(policy.unlike) or "",
            f"{_some(policy.words)} in {', '.join(policy.readers)}" if policy.words else "",
            _some(policy.classes),
            policy.threshold or "default",
        )
        for policy in policies
    ]
    headers = ["policy", "sentences", "examples", "unlike", "words", "classes", "threshold"]
    terminal.print_table(headers, rows)


def _some(texts: Sequence[str]) -> str:
    more = [f"and {len(texts) - _MOST_SHOWN} more"] if texts[_MOST_SHOWN:] else []
    return ", ".join([*(f'"{text}"' for text in texts[:_MOST_SHOWN]), *more])
