"""Keeps a core busy with what a service does: parsing, matching, sorting and compressing."""

import ast
import difflib
import email.parser
import json
import random
import re
import zlib
from pathlib import Path

SOURCE = Path(difflib.__file__).read_text()


def handle(number: int) -> int:
    headers = email.parser.Parser().parsestr(f"Host: example\nX-Request: {number}\n\nbody")
    rows = [{"id": i, "name": f"item {random.random()}"} for i in range(200)]
    text = json.dumps(sorted(rows, key=lambda row: str(row["name"])), indent=number % 2 or None)
    digits = re.findall(r"\d{4}", text)
    if number % 100 == 0:
        ast.unparse(ast.parse(SOURCE))
    return len(headers) + len(digits) + len(json.loads(text)) + len(zlib.compress(text.encode()))


if __name__ == "__main__":
    for request in range(1 << 60):
        handle(request)
