"""Conformance adapter for the PyPI package inspect-signed-receipt 0.2.0.

It adds no checks of its own. Receipts are read as the package's command reads them, and logs by Inspect.
"""

import base64
import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

Json = dict[str, Any]

reference: Any = importlib.import_module("inspect_receipts.receipt")


def load(encoded: str) -> Any:
    return json.loads(base64.b64decode(encoded).decode("utf-8"))


def canonical(value: Any) -> Json:
    return {"bytes": base64.b64encode(reference.canonical_bytes(value)).decode()}


def canonicalize(request: Json, _: Path) -> Json:
    if request["form"] != "python":
        return {"error": "the package has only the Python form"}
    return canonical(load(request["json"]))


def project(request: Json, folder: Path) -> Json:
    from inspect_ai.log import read_eval_log

    path = folder / f"log.{request['format']}"
    path.write_bytes(base64.b64decode(request["log"]))
    return canonical(reference.eval_log_digest(read_eval_log(str(path))))


def sign(request: Json, _: Path) -> Json:
    key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(request["seed"]))
    receipt = reference.Signer(key, "any").sign(load(request["json"]))
    signature = receipt.pop("signature")
    return canonical(receipt) | {"sig": signature["sig"]}


def verify(request: Json, folder: Path) -> Json:
    try:
        receipt = load(request["receipt"])
    except ValueError:
        return {"verdict": "INVALID"}  # the command ends with a traceback and status 1

    answers = [reference.verify(receipt, bytes.fromhex(key)) for key in request.get("keys", [])]
    for document in request.get("documents", []):
        path = folder / "did.json"
        path.write_bytes(base64.b64decode(document))
        answers.append(reference.verify_against_did_web(receipt, path.as_uri()))
    # The package takes one source of trust at a time, so the first that accepts decides.
    ok, message = max(answers or [reference.verify(receipt)], key=lambda answer: bool(answer[0]))
    if not ok:
        return {"verdict": message.split()[0]}
    if request.get("integrity_only"):
        return {"verdict": "INTACT"}
    return {"verdict": "VALID", "signer": receipt["signature"].get("kid")}


OPERATIONS: dict[str, Callable[[Json, Path], Json]] = {
    "canonicalize": canonicalize,
    "project": project,
    "sign": sign,
    "verify": verify,
}


def main() -> None:
    sys.setrecursionlimit(5000)  # the default stops near 1,000 levels under some releases of Python only
    groups = ["canonical", "projection", "signing", "verification", "did", "compact"]
    print(json.dumps({"protocol": 1, "name": "inspect-signed-receipt 0.2.0", "groups": groups}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        with tempfile.TemporaryDirectory() as folder:
            try:
                reply = OPERATIONS[request["op"]](request, Path(folder))
            except Exception as error:  # the package and Inspect refuse an input by raising
                reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
