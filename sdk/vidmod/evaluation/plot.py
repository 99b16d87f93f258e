"""The precision-recall plot."""

from pathlib import Path

from vidmod.evaluation import Evaluation
from vidmod_core import QueryError


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise QueryError(f"cannot plot to {path}. Name a .png, .svg or .pdf in an existing folder.")


def plot_curves(evaluation: Evaluation, path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import, and seldom needed

    figure = Figure(figsize=(5.5, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, curve in (("pairs", evaluation.pairs), ("segments", evaluation.segments)):
        recall, precision = [0, *curve.recall], [*curve.precision[:1], *curve.precision] or [0]
        axes.step(recall, precision, where="pre", label=f"{name}: µAP {curve.area:.3f}")
    figures = evaluation.figures
    if right := figures.recall * figures.copies:
        point = figures.recall, right / (right + figures.false_flags)
        axes.plot(*point, "ko", label="pairs at the threshold")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path)
