"""Fitting the scores of `verify` on self-made uploads."""

from vidmod_core import Trained, Workshop
from vidmod_plugins.kit.alignment.calibration import Calibration, Example
from vidmod_plugins.kit.training.synthetic_uploads import Rehearsal
from vidmod_plugins.verify import VerifySettings
from vidmod_plugins.verify.matcher import terms
from vidmod_plugins.verify.proposals import findings
from vidmod_plugins.verify.timing import STEP


def train(workshop: Workshop, settings: VerifySettings) -> Trained:
    rehearsal, examples, copies = Rehearsal(workshop, 1 / STEP), list[Example](), 0
    for trial in rehearsal.trials(settings.uploads):
        items = [rehearsal.items[item] for item in trial.candidates]
        examples += rehearsal.examples(trial, findings(trial.query, items, workshop.options))
        copies += trial.true_pairs
    calibration = Calibration.fit(terms, examples, settings.false_flag_rate * settings.uploads)
    figures = calibration.figures(examples, copies, settings.uploads)
    return Trained({"calibration": calibration.weights}, figures)
