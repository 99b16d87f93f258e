"""The command line: it parses, calls the SDK and prints."""

import io
import logging
import os
import sys

from vidmod._support.process import loading_modules, tune_process


def main() -> None:
    tune_process()  # NumPy reads its settings as it loads, so nothing has imported it yet.
    with loading_modules():
        from vidmod.cli.commands import app
        from vidmod.cli.terminal import Messages

    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("vidmod").addHandler(Messages())
    for name in ("vidmod.training", "vidmod.models"):
        logging.getLogger(name).setLevel(logging.INFO)
    if os.environ.get("VIDMOD_DEBUG"):
        logging.getLogger("vidmod").setLevel(logging.DEBUG)
    app()
