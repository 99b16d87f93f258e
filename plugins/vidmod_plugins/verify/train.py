"""Fitting the scores of `verify` on self-made uploads."""

from vidmod_core import Trained, Workshop
from vidmod_plugins.kit.alignment.calibration import Calibration, Example
from vidmod_plugins.kit.training.synthetic_uploads import SyntheticBank
from vidmod_plugins.verify import VerifySettings
from vidmod_plugins.verify.inputs import upload_of
from vidmod_plugins.verify.matcher import terms
from vidmod_plugins.verify.proposals import findings
from vidmod_plugins.verify.tuning import STEP


def train(workshop: Workshop, settings: VerifySettings) -> Trained:
    bank, examples, copies = SyntheticBank(workshop, 1 / STEP), list[Example](), 0
    for upload in bank.uploads(settings.uploads):
        items = [bank.items[item] for item in upload.candidates]
        found = findings(upload_of(upload.query), items, workshop.options)
        examples += bank.examples(upload, found)
        copies += upload.true_pairs
    calibration = Calibration.fit(terms, examples, settings.false_flag_rate * settings.uploads)
    figures = calibration.figures(examples, copies, settings.uploads)
    return Trained({"calibration": calibration.weights}, figures)
