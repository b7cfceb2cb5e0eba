"""Collects what ASan, LSan and UBSan find in any process of a run."""

import re
from pathlib import Path

from demo import paths

_PREFIX = "sanitizer"
_MAX_REPORT_LINES = 60
# GCC's shared UBSan ignores log_path when ASan is loaded too, and writes to stderr.
_REPORT_START = re.compile(r"^.*(: runtime error: |ERROR: \w+Sanitizer)", re.MULTILINE)
# All that a process says which is killed during its last search for leaks.
_INTERRUPTED = re.compile(
    r"^==.*==(Running thread .* not suspended|Unable to get registers).*", re.M
)


def environment(logs: Path = paths.LOGS) -> dict[str, str]:
    """Sends each process's report to a file of its own in logs, whatever its stderr is."""
    common = f"log_path={logs}/{_PREFIX}:log_exe_name=1"
    return {
        "ASAN_OPTIONS": f"{common}:detect_leaks=1:handle_abort=1:quarantine_size_mb=16",
        "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
    }


def reports(logs: Path) -> list[str]:
    """The start of each report, headed by the name of its file."""
    found = [(file, _read(file)) for file in sorted(logs.glob(f"{_PREFIX}.*"))]
    found = [(file, text) for file, text in found if _INTERRUPTED.sub("", text).strip()]
    for file in sorted(logs.glob("podvisor*.log")):
        text = _read(file)
        if match := _REPORT_START.search(text):
            found.append((file, text[match.start() :]))
    return ["\n".join([f"{file}:", *text.splitlines()[:_MAX_REPORT_LINES]]) for file, text in found]


def _read(file: Path) -> str:
    return file.read_text(errors="replace")
