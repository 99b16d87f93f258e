"""Drawing an evaluation's precision against its recall."""

from importlib.util import find_spec
from pathlib import Path

from vidmod.evaluation import Evaluation
from vidmod_core import QueryError


def check_plot_path(path: Path) -> None:
    """Refuse a path that cannot take the plot, before the slow evaluation starts."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise QueryError(f"cannot plot to {path}. Name a .png, .svg or .pdf in an existing folder.")
    if not find_spec("matplotlib"):
        raise QueryError(
            'plots need the extra "plot". Install vidmod again with it, as in '
            '`pip install ".[plot]"` in its folder.'
        )


def plot_curves(evaluation: Evaluation, path: Path) -> None:
    """Draw the curves of pairs and of segments, and mark the deployment's threshold."""
    from matplotlib.figure import Figure  # It is slow to import, and most runs draw nothing.

    figure = Figure(figsize=(5.5, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, curve in (("pairs", evaluation.pairs), ("segments", evaluation.segments)):
        recall, precision = [0, *curve.recall], [*curve.precision[:1], *curve.precision] or [0]
        axes.step(recall, precision, where="pre", label=f"{name}: µAP {curve.area:.3f}")
    figures = evaluation.figures
    if true_flags := figures.recall * figures.copies:
        point = figures.recall, true_flags / (true_flags + figures.false_flags)
        axes.plot(*point, "ko", label="pairs at the threshold")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path)
