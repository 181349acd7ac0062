"""Rewrite logs with the function behind `inspect log convert`, in each mode, to the other format and back.

usage: convert.py OUT LOG...    writes OUT/<LOG's name>/<mode>/{there,back}/*, and prints what Inspect refuses
"""

import sys
from pathlib import Path

from inspect_ai.log import convert_eval_logs

MODES = {
    "plain": {},
    "stream": {"stream": True},
    "resolved": {"resolve_attachments": "full"},
    "core": {"resolve_attachments": "core", "stream": True},
}

for log in map(Path, sys.argv[2:]):
    for mode, options in MODES.items():
        source = log
        for step in ("there", "back"):
            to = "json" if source.suffix == ".eval" else "eval"
            folder = Path(sys.argv[1], log.name, mode, step)
            target = folder / f"{source.stem}.{to}"
            try:
                convert_eval_logs(str(source), to, str(folder), **options)
            except Exception as error:
                target.unlink(missing_ok=True)
                print(log.name, mode, step, repr(error)[:100])
                break
            source = target
