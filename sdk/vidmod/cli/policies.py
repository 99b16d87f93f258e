"""The command `policy`: `set`, `load`, `list`, `remove` and `test`."""

import math
import shlex
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import vidmod
from vidmod.cli import terminal
from vidmod.cli.arguments import Jobs, Json, Paths
from vidmod_core.errors import suggest

if TYPE_CHECKING:
    from vidmod.evaluation import PolicyEvaluation

Name = Annotated[str, typer.Argument(help="The policy's name.")]
_KEYWORDS = {
    "text": "sentences",
    "example": "examples",
    "unlike": "unlike",
    "words": "words",
    "class": "classes",
    "reader": "readers",
}
_MOST_SHOWN = 3


def _repeated(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help}; may be repeated.")


def set_policy(
    context: typer.Context,
    name: Name,
    sentences: Annotated[
        list[str] | None, _repeated("--text", "SENTENCE", "What breaks it, as a caption would say")
    ] = None,
    examples: Annotated[
        list[str] | None, _repeated("--example", "PATH", "A picture, clip or folder that breaks it")
    ] = None,
    unlike: Annotated[
        list[str] | None, _repeated("--unlike", "PATH", "One that does not break it")
    ] = None,
    words: Annotated[
        list[str] | None, _repeated("--words", "PATTERN", "Words in a code, on screen or spoken")
    ] = None,
    readers: Annotated[
        list[str] | None,
        _repeated("--reader", "NAME", "Look for words only here: codes, screen or speech"),
    ] = None,
    classes: Annotated[
        list[str] | None, _repeated("--class", "NAME", "A class of the deployment's classifier")
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(metavar="T", help="Over 0, up to 1; or `default`. Higher flags less."),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add to the parts that it has, and replace none.")
    ] = False,
    clear: Annotated[
        list[str] | None, _repeated("--clear", "PART", f"Empty one of: {', '.join(_KEYWORDS)}")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a policy, or change it. Each part that is given is replaced, and the others stay.

    Example: `vidmod policy set guns --text "a gun" --unlike toys/`
    """
    for part in (part for part in clear or () if part not in _KEYWORDS):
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
    only: Annotated[list[str] | None, _repeated("--only", "NAME", "Only this policy")] = None,
    as_json: Json = False,
) -> None:
    """Set the policies of a file, as `policy set` would.

    Example: `vidmod policy load --only gun --only fire`

    Exits 0, or 2 if any could not be set.
    """
    known, done = vidmod.read_policies(file), []
    for name in (name for name in only or () if name not in known):
        raise vidmod.QueryError(f'the file has no policy "{name}" ({suggest(name, known)}).')
    wanted = list(dict.fromkeys(only or known))
    with vidmod.open(context.obj) as store, terminal.progress_bars() as bars:
        for name in bars.track(wanted, "setting", len(wanted)):
            try:
                done.append(store.set_policy(name, **known[name]))
            except (vidmod.QueryError, vidmod.MediaError) as error:
                terminal.complain(str(error))
    _print(done, as_json)
    raise typer.Exit(0 if len(done) == len(wanted) else terminal.FAILED)


def list_policies(context: typer.Context, as_json: Json = False) -> None:
    """List the policies, in order of name."""
    with vidmod.open(context.obj) as store:
        _print(store.policies(), as_json)


def remove(context: typer.Context, name: Name) -> None:
    """Erase a policy and the features of its examples."""
    with vidmod.open(context.obj) as store:
        store.remove_policy(name)
    terminal.say(f'removed policy "{name}"')


def try_out(
    context: typer.Context,
    name: Name,
    paths: Paths,
    breaking: Annotated[
        list[str] | None, _repeated("--breaking", "PATH", "Files that break the policy")
    ] = None,
    false_flag_rate: Annotated[
        float, typer.Option(metavar="R", help="Suggest a threshold for this share of false flags.")
    ] = 0.01,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Show the worst mistakes as pictures, in HTML."),
    ] = None,
    jobs: Jobs = 1,
    as_json: Json = False,
) -> None:
    """Try a policy on your own files, and show its worst mistakes.

    A file counts as ordinary, unless its folder has the policy's name or --breaking names it.

    Example: `vidmod policy test guns ordinary/ --breaking reported/ --report mistakes.html`

    Exits 0, or 2 if any file could not be checked.
    """
    from vidmod.evaluation import evaluate_policy  # Other commands need not load it.

    with (
        vidmod.open(context.obj) as store,
        store.report(report) if report else nullcontext() as page,
        terminal.progress_bars() as bars,
    ):
        found = evaluate_policy(
            store,
            name,
            paths,
            breaking=breaking or (),
            false_flag_rate=false_flag_rate,
            jobs=jobs,
            track=bars.track,
        )
        for mistake in (mistakes := [*found.false_flags, *found.misses]):
            if page:
                page.add(mistake.verdict, mistake.path)
    for file, error in found.errors.items():
        terminal.complain(error, file)
    if as_json:
        terminal.print_json(found.figures)
    else:
        _print_trial(found)
    if mistakes and not report:
        terminal.say("Add --report mistakes.html to see the worst mistakes as pictures.")
    raise typer.Exit(terminal.FAILED if found.errors else 0)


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


def _print_trial(found: "PolicyEvaluation") -> None:
    figures, rate = found.figures, f"{100 * found.figures.false_flag_rate:g}%"
    rows = [("ordinary files flagged", f"{figures.false_flags} of {figures.ordinary}")]
    if figures.recall is not None:
        caught = round(figures.recall * figures.breaking)
        rows.append(("files that break it flagged", f"{caught} of {figures.breaking}"))
        rows.append(("average precision", f"{figures.average_precision:.3f}"))
    if figures.ordinary:
        rows.append(
            (f"threshold for {rate} false flags", f"{figures.threshold_for_rate or 'none'}")
        )
    if figures.recall_at_rate is not None:
        rows.append(("recall at that threshold", f"{figures.recall_at_rate:.3f}"))
    if figures.own_examples:
        rows.append(("left out, as its own examples", str(figures.own_examples)))
    terminal.print_table(["policy", figures.policy], rows)
    mistakes = [
        (kind, mistake.verdict.query, f"{mistake.score:.3f}")
        for kind, some in (("false flag", found.false_flags), ("miss", found.misses))
        for mistake in some
    ]
    if mistakes:
        print()
        terminal.print_table(["worst mistakes", "file", "score"], mistakes)
    if 0 < figures.false_flag_rate * figures.ordinary < 1:
        needed = math.ceil(1 / figures.false_flag_rate)
        terminal.warn(
            f"a threshold for {rate} needs at least {needed} ordinary files to be trusted"
        )
    elif figures.threshold_for_rate:
        setting = ["--threshold", str(figures.threshold_for_rate), "--", figures.policy]
        terminal.say(f"To use that threshold: {shlex.join(['vidmod', 'policy', 'set', *setting])}")
