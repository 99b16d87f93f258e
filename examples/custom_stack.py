"""A deployment built in Python: WeChat's descriptor and HRNet matcher over SVRTN's hashes.

python custom_stack.py KNOWN UPLOADS
"""

import sys
import tempfile

import vidmod

STACK = {
    "decoder": {"use": "pyav"},
    "encoders": {
        "regions": {"use": "regions"},
        "clip": {"use": "clip", "input": "regions", "int8": True},
        "copy": {"use": "descriptor", "input": "clip.tokens"},
    },
    "aggregators": {"codes": {"use": "svrtn", "input": ["copy", "frames"], "weights": False}},
    "indexes": {"fastscan": {"use": "fastscan"}},
    "matchers": {"hrnet": {"use": "hrnet", "input": "copy"}},
    "lanes": {
        "copies": {"answers": ["check"], "input": "codes", "index": "fastscan", "matcher": "hrnet"}
    },
}


def main(known: str, uploads: str) -> None:
    deployment = vidmod.validate(STACK)
    with tempfile.TemporaryDirectory() as folder, vidmod.open(folder) as store:
        store.init(deployment=deployment)
        for outcome in store.add_many(known):
            if isinstance(outcome, vidmod.Failed):
                sys.exit(f"{outcome.source}: {outcome.error}")
        for verdict in store.check_many(uploads):
            print(verdict.query, verdict.status, *{match.item for match in verdict.matches})


if __name__ == "__main__":
    main(*sys.argv[1:])
