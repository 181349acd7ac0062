"""Compiles the Go command into the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GoBuild(BuildHookInterface):  # type: ignore[type-arg]  # its parameters differ between releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        if not (checkout / "go.mod").exists():
            raise RuntimeError("the wheel is built from a whole checkout: use `pip wheel ./python`")
        if shutil.which("go") is None:
            raise RuntimeError("building the wheel needs Go and a C compiler, and `go` is not on PATH")

        self.scratch = tempfile.TemporaryDirectory()
        name = "inspect_receipts_command/bin/inspect-receipts" + (".exe" if os.name == "nt" else "")
        # An editable install imports from the checkout, so the program must be there.
        binary = Path(self.root if version == "editable" else self.scratch.name, name)
        flags = f"-s -w -X main.version=v{self.metadata.version}"
        subprocess.run(
            ["go", "build", "-buildvcs=false", "-ldflags", flags, "-o", binary, "./cmd/inspect-receipts"],
            cwd=checkout,
            env={**os.environ, "CGO_ENABLED": "1"},  # PKCS#11 modules are C libraries
            check=True,
        )
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][str(checkout / "LICENSE")] = "inspect_receipts_command/LICENSE"
        if version != "editable":
            build_data["force_include"][str(binary)] = name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
