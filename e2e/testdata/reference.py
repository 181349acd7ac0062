"""Run the Python package's command once for each JSON argument list on standard input.

One process serves them all, because importing Inspect takes seconds.
"""

import json
import sys

from inspect_receipts.cli import main

sys.exit(max(main(args) for args in json.load(sys.stdin)))
