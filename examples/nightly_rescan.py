"""A nightly job: find the items that were banked since its last run among the older uploads.

python nightly_rescan.py STORE BANK REPORTS
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import vidmod


def main(store_path: str, bank: str, reports: Path) -> None:
    reports.mkdir(exist_ok=True)
    began, stamp = datetime.now(UTC), reports / "last-run"
    since = datetime.fromisoformat(stamp.read_text()) if stamp.exists() else None
    with vidmod.open(store_path) as store:
        verdicts = [v for v in store.rescan(bank=bank, since=since) if v.status != "clear"]
        if verdicts:
            with store.report(reports / f"{began:%Y-%m-%d-%H%M%S}.html") as report:
                for verdict in verdicts:
                    report.add(verdict)
    stamp.write_text(began.isoformat())  # last, so that a night that fails is done again
    print(f"{len(verdicts)} to review")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
