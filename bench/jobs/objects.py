"""The python3 job: encoding, decoding, matching and sorting, in C and in bytecode."""

import json
import re


def main() -> None:
    records = [{"id": i, "name": f"sensor-{i}", "values": list(range(i % 20))} for i in range(4000)]
    for _ in range(60):
        text = json.dumps(records)
        json.loads(text)
        sorted(re.findall(r"sensor-(\d+)", text), key=lambda digits: str(digits[::-1]))
        sum(value * value for record in json.loads(text) for value in record["values"])


main()
