"""The bundled program. It is apart from the hook, so that running it does not load Inspect."""

import os
import sys

BINARY = os.path.join(
    os.path.dirname(__file__), "bin", "inspect-receipts.exe" if os.name == "nt" else "inspect-receipts"
)


def main() -> None:
    if sys.platform == "win32":  # where exec neither waits nor keeps the exit status
        import subprocess

        sys.exit(subprocess.call([BINARY, *sys.argv[1:]]))
    os.execv(BINARY, ["inspect-receipts", *sys.argv[1:]])
