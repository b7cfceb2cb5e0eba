"""A container's last words, as its status quotes them."""

import pytest

from harness.pod import container_status, state
from harness.pods import container

FALLBACK = {"terminationMessagePolicy": "FallbackToLogsOnError"}
TO_FILE = ">/dev/termination-log"

CASES = {
    "success": (f"printf done {TO_FILE}", {}, "done"),
    "failure": (f"echo 'no \"disk\"' {TO_FILE}; exit 1", {}, 'no "disk"\n'),
    "other path": ("printf moved >/tmp/last", {"terminationMessagePath": "/tmp/last"}, "moved"),
    "unprivileged": (f"printf mine {TO_FILE}", {"securityContext": {"runAsUser": 1234}}, "mine"),
    "log is not used by default": ("echo noise; exit 1", {}, None),
    "log on failure": ("echo one; echo two; exit 1", FALLBACK, "one\ntwo\n"),
    "no log on success": ("echo noise", FALLBACK, None),
    "file before log": (f"echo noise; printf cause {TO_FILE}; exit 1", FALLBACK, "cause"),
    "last 80 lines": ("seq 200; exit 1", FALLBACK, "".join(f"{n}\n" for n in range(121, 201))),
    "last 2 KiB of the log": ("printf '%05000d\\n' 7; exit 1", FALLBACK, "0" * 2046 + "7\n"),
    "last 4 KiB of the file": (f"printf %09000d 7 {TO_FILE}", {}, "0" * 4095 + "7"),
    "invalid UTF-8": (f"printf 'caf\\303\\251 \\377.' {TO_FILE}", {}, "café \ufffd."),
}


@pytest.mark.parametrize("script, fields, message", CASES.values(), ids=CASES)
def test_message(pods, script, fields, message):
    pod = pods.create("job", container(script, **fields), restartPolicy="Never")
    assert state(pod.wait_finished(), "terminated").get("message") == message


def test_each_attempt_has_a_message_of_its_own(pods):
    script = f"""
        if test -e /shared/tried; then printf second >{TO_FILE}; exit 0; fi
        touch /shared/tried; printf first >{TO_FILE}; exit 1
    """
    final = pods.create("job", container(script), restartPolicy="OnFailure").wait_finished()

    assert state(final, "terminated")["message"] == "second"
    assert container_status(final)["lastState"]["terminated"]["message"] == "first"
