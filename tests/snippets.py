"""Running the code blocks of a page, in order, as a reader would."""

import re
import subprocess

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
# `check` exits 1 on a match, which is no failure here.
PRELUDE = 'set -eo pipefail\nvidmod() { command vidmod "$@" || [ $? = 1 ]; }\n'


def run_page(page, folder, environment, leave_out=()):
    """A block with a title is saved as that file; shell and Python run. Returns their output."""
    script = PRELUDE
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            script += f"mkdir -p \"$(dirname {title})\"\ncat > {title} <<'BLOCK'\n{text}BLOCK\n"
        elif language == "python":
            script += f"python - <<'BLOCK'\n{text}BLOCK\n"
        elif language == "sh":
            script += "".join(
                line for line in text.splitlines(True) if not line.startswith(leave_out)
            )
        else:
            assert language in ("text", "json"), f"{page.name} has a block that nothing runs"
    done = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
