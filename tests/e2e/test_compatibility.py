"""The list of fields in the manual against the API server's own."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs/compatibility.md"
ROW = re.compile(r"^\| `(\w+)` \| (?:Honoured|Refused|Not applicable) \|", re.MULTILINE)


def test_manual_lists_every_field(api):
    schemas = api.get("/openapi/v3/api/v1")["components"]["schemas"]
    sections = [part.split("\n", 1) for part in MANUAL.read_text().split("\n## ")[1:]]
    listed = {kind: ROW.findall(rows) for kind, rows in sections}
    assert listed == {
        kind: sorted(schemas[f"io.k8s.api.core.v1.{kind}"]["properties"])
        for kind in ("PodSpec", "Container", "PodSecurityContext", "SecurityContext")
    }
