"""Reads container logs in the CRI format, strictly."""

import re
from dataclasses import dataclass
from pathlib import Path

_RFC3339 = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)"
_RECORD = re.compile(rb"(%s) (stdout|stderr) ([FP]) (.*)" % _RFC3339)


@dataclass(frozen=True)
class Record:
    time: str
    stream: str
    partial: bool  # The line goes on in this stream's next record.
    content: bytes


def read(file: Path) -> list[Record]:
    """The complete records so far; none if the file does not exist yet."""
    records = []
    for line in file.read_bytes().split(b"\n")[:-1] if file.exists() else []:
        match = _RECORD.fullmatch(line)
        assert match, f"not a CRI log record in {file}: {line[:200]!r}"
        records.append(Record(match[1].decode(), match[2].decode(), match[3] == b"P", match[4]))
    return records


def output(records: list[Record], stream: str | None = None) -> bytes:
    """What the container wrote, to one stream or to both."""
    chosen = (record for record in records if stream in (None, record.stream))
    return b"".join(record.content + (b"" if record.partial else b"\n") for record in chosen)
