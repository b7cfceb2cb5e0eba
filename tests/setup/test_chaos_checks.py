"""What judges the crash walk and `make chaos` accepts an honest history, and no doctored one."""

import copy

import pytest

from chaos import takeover
from harness import promises, witness

RECORD = """\
init i start
init i end 0 1
main a start
main a end 11 2
main b start
deletion
main b term
main b end 12 3
"""


def ended(code, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason, "containerID": "some"}}


def running(since):
    return {"running": {"startedAt": since}}


def version(phase, attempt, state, last, ready_since=None):
    init = {"name": "init", "restartCount": 0, "state": ended(0, "Completed")}
    main = {"name": "main", "restartCount": attempt, "state": state, "lastState": last}
    ready = {"type": "Ready", "status": str(bool(ready_since)), "lastTransitionTime": ready_since}
    status = {
        "phase": phase,
        "podIP": "10.244.0.2",
        "conditions": [ready],
        "initContainerStatuses": [init],
        "containerStatuses": [{**main, "containerID": f"id-{attempt}"}],
    }
    return {"spec": {"restartPolicy": "Always"}, "status": status}


@pytest.fixture
def story():
    """A pod that runs, fails, runs again and is deleted."""
    versions = [
        version("Running", 0, running("t1"), {}, "t1"),
        version("Running", 0, running("t1"), {}, "t1"),
        version("Running", 0, {"waiting": {}}, ended(11)),
        version("Running", 1, running("t2"), ended(11), "t2"),
        version("Failed", 1, ended(12), ended(11)),
    ]
    logs = {"init": {0: ["i 1"]}, "main": {0: ["a 1", "a 2"], 1: ["b 1", "b 2", "b 3"]}}
    return promises.Story(versions, witness.parse(RECORD.splitlines()), logs)


def status(story, number):
    return story.versions[number]["status"]


def main(story, number):
    return status(story, number)["containerStatuses"][0]


def rewrite(story, old, new):
    assert old in RECORD
    story.runs = witness.parse(RECORD.replace(old, new).splitlines())


def repeat(story, number):
    story.versions.insert(number + 2, copy.deepcopy(story.versions[number]))


def lose_the_last_code(story, shown=137):
    main(story, -1)["state"] = ended(shown, promises.UNKNOWN)


DOCTORED = {
    "phase went from Running to Pending": lambda s: status(s, 1).update(phase="Pending"),
    "phase went from Failed to Running": lambda s: status(s, 2).update(phase="Failed"),
    "last phase is Succeeded": lambda s: status(s, -1).update(phase="Succeeded"),
    "address changed": lambda s: status(s, 3).update(podIP="10.244.0.3"),
    "Ready moved": lambda s: status(s, 1)["conditions"][0].update(status="False"),
    "Ready moved while": lambda s: status(s, 1)["conditions"][0].update(lastTransitionTime="t9"),
    "restartCount went down": lambda s: repeat(s, 2),
    "restartCount reached 2": lambda s: main(s, -1).update(restartCount=2),
    "end was taken back": lambda s: repeat(s, 1),
    "containerID changed": lambda s: main(s, 1).update(containerID="other"),
    "running state changed": lambda s: main(s, 1).update(state=running("t9")),
    "ended with 12, but shows Error 13": lambda s: main(s, -1).update(state=ended(13)),
    "ended with 11, but shows Error 13": lambda s: main(s, 3).update(lastState=ended(13)),
    "end of attempt 1 was never reported": lambda s: s.versions.pop(),
    "shows as a success": lambda s: lose_the_last_code(s, shown=0),
    "2 lines logged of 3, wrong from line 2": lambda s: s.logs["main"][1].pop(1),
    "2 lines logged of 3, wrong from line 3": lambda s: s.logs["main"][1].pop(),
    "3 lines logged of 2": lambda s: s.logs["main"][0].append("a 2"),
    "0 lines logged of 1": lambda s: s.logs["init"].clear(),
    "main: it ran twice": lambda s: s.versions[0]["spec"].update(restartPolicy="Never"),
    "init: it ran twice": lambda s: rewrite(
        s, "main a s", "init j start\ninit j end 0 0\nmain a s"
    ),
    "began before": lambda s: rewrite(
        s, "main a end 11 2\nmain b start", "main b start\nmain a end 11 2"
    ),
    "SIGTERM before the deletion": lambda s: rewrite(s, "main a end", "main a term\nmain a end"),
    "killed without SIGTERM": lambda s: rewrite(s, "main b term\nmain b end 12 3\n", ""),
    "killed within its grace": lambda s: rewrite(s, "main b end 12 3\n", ""),
    "logged as attempt 2": lambda s: s.logs["main"].update({2: s.logs["main"].pop(1)}),
    "never ran, but shows as lost": lambda s: (lose_the_last_code(s), s.runs["main"].pop()),
    "lacked its token": lambda s: rewrite(s, "main a end", "main a incomplete\nmain a end"),
    "exit code of attempt 1 was lost": lose_the_last_code,
}
# A success that has become unknown is tried again.
EXCUSED = ("exit code of attempt 1 was lost", "init: it ran twice")


def test_honest_history_passes(story):
    assert promises.violations(story) == []


@pytest.mark.parametrize("keeper_killed", [False, True], ids=["strict", "keeper killed"])
@pytest.mark.parametrize("complaint", DOCTORED)
def test_doctored_history_fails(story, complaint, keeper_killed):
    story.keeper_killed = keeper_killed
    DOCTORED[complaint](story)
    found = any(complaint in violation for violation in promises.violations(story))
    assert found != (keeper_killed and complaint in EXCUSED)


def test_forced_deletion_excuses_only_the_last_run(story):
    story.forced = True
    story.versions.pop()
    rewrite(story, "main b term\nmain b end 12 3\n", "")
    assert promises.violations(story) == []

    story.runs["main"][0].code = None
    assert "main: a run was killed without SIGTERM" in promises.violations(story)


def test_pod_without_keeper_and_worker_may_lose_only_the_end_of_a_log(story):
    story.keeper_killed = story.unattended = True
    story.logs["main"][1].pop()
    assert promises.violations(story) == []

    story.logs["main"][0].pop(0)
    assert promises.violations(story) == ["main: run 0: 1 lines logged of 1, wrong from line 1"]


def test_takeover_lasts_until_another_worker_of_the_same_pod_is_in_charge():
    def entry(second, uid, pid, to="Running", kind="process"):
        time = f"1970-01-01T00:00:{second:09.6f}Z"
        return {"time": time, "kind": kind, "uid": uid, "pid": pid, "to": to}

    entries = [
        entry(1, "a", 9),
        entry(2.1, "a", 10),  # The victim's own report, read late.
        entry(2.2, "b", 20),
        entry(2.3, "a", 11, to="Starting"),
        entry(2.4, "a", None, kind="pod"),
        entry(2.5, "a", 12),
        entry(9, "a", 13),
    ]
    deaths = [
        takeover.Death("a", 10, 2),
        takeover.Death("a", 11, 2.375),
        takeover.Death("b", 20, 3),
    ]
    assert takeover.delays(deaths, entries) == [0.125, 0.5]
    assert [takeover.percentile(list(range(1, 11)), p) for p in (50, 90)] == [5, 9]
