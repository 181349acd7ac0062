"""Print random JSON values, each with its three canonical forms, tab-separated on a line.

usage: oracle.py SEED COUNT. A form that cannot hold the value is "-".
"""

import json
import math
import random
import re
import struct
import sys

import jcs

rng = random.Random(int(sys.argv[1]))
RANGES = [(0, 0x1F), (0x20, 0x7F), (0x20, 0x7F), (0x80, 0x7FF), (0x2028, 0x2029), (0xD7F0, 0xD7FF)]
RANGES += [(0xE000, 0xFFFF), (0x10000, 0x10FFFF), (0x22, 0x22), (0x5C, 0x5C)]


def text():
    return "".join(chr(rng.randint(*rng.choice(RANGES))) for _ in range(rng.choice([0, 1, 1, 2, 3, 20])))


def number():
    sign = rng.choice([1, -1])
    return rng.choice(
        [
            lambda: struct.unpack("<d", rng.randbytes(8))[0],
            lambda: struct.unpack("<d", rng.randbytes(8))[0],
            lambda: sign * rng.randint(0, 999) * 10.0 ** rng.randint(-12, 24),
            lambda: sign * math.nextafter(10.0 ** rng.randint(-8, 22), rng.choice([0, math.inf])),
            lambda: sign * rng.getrandbits(rng.choice([4, 20, 53, 54, 64, 200])),
            lambda: sign * 2 ** rng.randint(50, 80),
            lambda: sign * rng.choice([0.0, 1.0, 5e-324, sys.float_info.max, math.inf, math.nan]),
        ]
    )()


def value(depth):
    kind = rng.randrange(8 if depth < 3 else 6)
    if kind < 3:
        return number()
    if kind < 5:
        return text()
    if kind == 5:
        return rng.choice([None, True, False])
    items = [value(depth + 1) for _ in range(rng.randrange(5))]
    return items if kind == 6 else {text(): item for item in items}


def fits_jcs(v):
    if isinstance(v, dict | list):
        return all(map(fits_jcs, v.values() if isinstance(v, dict) else v))
    return not isinstance(v, int | float) or (math.isfinite(v) and float(v) == v)


def escape(s):
    return re.sub(r"[^ -~]", lambda m: "\\u007f" if m[0] == "\x7f" else json.dumps(m[0])[1:-1], s)


for _ in range(int(sys.argv[2])):
    v = value(0)
    source = json.dumps(
        v, ensure_ascii=rng.random() < 0.5, separators=rng.choice([(",", ":"), (" , ", " : ")])
    )
    python = json.dumps(v, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    plain = jcs.canonicalize(v).decode() if fits_jcs(v) else "-"
    sys.stdout.buffer.write(f"{source}\t{python}\t{escape(plain)}\t{plain}\n".encode())
