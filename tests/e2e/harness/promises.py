"""Judges a pod's whole life by what podvisor promises when its processes are killed.

The evidence comes from outside podvisor: a watch, and the containers' own record. A container
has kept its process if the run that noted its start also notes its end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from demo.api import Object, condition

from .pod import FINAL_PHASES, container_status
from .witness import Run

UNKNOWN = "ContainerStatusUnknown"


@dataclass
class Story:
    """All that is known of a pod that has been deleted, and is gone."""

    versions: list[Object]
    runs: dict[str, list[Run]]  # By container.
    logs: dict[str, dict[int, list[str]]]  # By container and attempt.
    forced: bool = False  # Then its last run may be cut short, and has no last status.
    keeper_killed: bool = False  # Then exit codes may be unknown.
    # Its worker was away too. What a container that ends then has left in its FIFOs is lost.
    unattended: bool = False


def violations(story: Story) -> list[str]:
    found = list(_of_pod(story))
    for name in story.runs:
        for check in (_of_runs, _of_logs, _of_progress, _of_exit_codes):
            found += (f"{name}: {text}" for text in check(story, name))
    return list(dict.fromkeys(found))


def _of_pod(story: Story) -> Iterator[str]:
    for before, after in pairwise(story.versions):
        was, now = before["status"]["phase"], after["status"]["phase"]
        if was != now and (was in FINAL_PHASES or now == "Pending"):
            yield f"the phase went from {was} to {now}"
        if before["status"].get("podIP") not in (None, after["status"].get("podIP")):
            yield "the address changed"
        if _ready_since(before) not in (None, _ready_since(after)):
            if _instance(before, "main") == _instance(after, "main"):
                yield "Ready moved while the container ran on"
    if story.forced:
        return
    last = story.versions[-1]
    succeeded = _ends(last, "main").get(_attempt(last, "main"), {}).get("exitCode") == 0
    if last["status"]["phase"] != ("Succeeded" if succeeded else "Failed"):
        yield f"the last phase is {last['status']['phase']}"


def _of_runs(story: Story, name: str) -> Iterator[str]:
    runs, policy = story.runs[name], story.versions[0]["spec"]["restartPolicy"]
    for run in runs:
        if run.overlaps:
            yield "a run began before the one before it had ended"
        if run.incomplete:
            yield "a run lacked its token or its volume's content"
        if run.terminated_early:
            yield "a run got SIGTERM before the deletion"
        if run.code is None and not (story.forced and run is runs[-1]):
            yield f"a run was killed {'within its grace' if run.terminated else 'without SIGTERM'}"
    for run in runs[:-1]:
        may_have_failed = run.code != 0 or story.keeper_killed
        if policy == "Never" or not (may_have_failed or (policy, name) == ("Always", "main")):
            yield "it ran twice"


def _of_logs(story: Story, name: str) -> Iterator[str]:
    by_attempt = _runs_by_attempt(story, name)
    for number, run in enumerate(story.runs[name]):
        attempt = next((attempt for attempt, own in by_attempt.items() if own is run), None)
        logged = [] if attempt is None else story.logs[name][attempt]
        count = len(logged) if run.code is None else run.lines
        if story.unattended:
            count = min(count, len(logged))
        printed = [f"{run.id} {n}" for n in range(1, count + 1)]
        if logged != printed:
            wrong = (i for i, (a, b) in enumerate(zip(logged, printed)) if a != b)
            at = next(wrong, min(len(logged), count)) + 1
            yield f"run {number}: {len(logged)} lines logged of {count}, wrong from line {at}"
        if attempt not in (None, number):
            yield f"run {number} was logged as attempt {attempt}"


def _of_progress(story: Story, name: str) -> Iterator[str]:
    """An attempt has one container, which starts once and stays ended."""
    for before, after in pairwise(story.versions):
        if _attempt(after, name) < _attempt(before, name):
            yield "restartCount went down"
        if _attempt(after, name) != _attempt(before, name):
            continue
        was, now = container_status(before, name), container_status(after, name)
        if was.get("containerID") not in (None, now.get("containerID")):
            yield "containerID changed without a restart"
        if _attempt(after, name) in _ends(after, name):
            continue
        if _attempt(before, name) in _ends(before, name):
            yield "an end was taken back"
        elif "running" in was.get("state", {}) and was["state"] != now.get("state"):
            yield "the running state changed without an end"
    highest = max(_attempt(version, name) for version in story.versions)
    if highest >= max(len(story.runs[name]), 1):
        yield f"restartCount reached {highest} after {len(story.runs[name])} runs"


def _of_exit_codes(story: Story, name: str) -> Iterator[str]:
    runs = _runs_by_attempt(story, name)
    for version in story.versions:
        for attempt, end in _ends(version, name).items():
            run, code = runs.get(attempt), end["exitCode"]
            if end["reason"] != UNKNOWN:
                if not run or run.code != code:
                    truth = f"ended with {run.code}" if run else "never ran"
                    yield f"attempt {attempt} {truth}, but shows {end['reason']} {code}"
            elif code == 0:
                yield f"the unknown end of attempt {attempt} shows as a success"
            elif not run and "containerID" in end:
                yield f"attempt {attempt} never ran, but shows as lost"
            elif run and not story.keeper_killed:
                yield f"the exit code of attempt {attempt} was lost"
    last = story.versions[-1]
    if runs and not story.forced and max(_ends(last, name), default=-1) < max(runs):
        yield f"the end of attempt {max(runs)} was never reported"


def _runs_by_attempt(story: Story, name: str) -> dict[int, Run]:
    """A log's first line says whose it is."""
    by_id = {run.id: run for run in story.runs[name]}
    owners = {n: lines[0].partition(" ")[0] for n, lines in story.logs[name].items() if lines}
    return {attempt: by_id[owner] for attempt, owner in owners.items() if owner in by_id}


def _attempt(version: Object, name: str) -> int:
    return int(container_status(version, name).get("restartCount", 0))


def _instance(version: Object, name: str) -> tuple[int, bool]:
    return _attempt(version, name), _attempt(version, name) in _ends(version, name)


def _ends(version: Object, name: str) -> dict[int, Object]:
    """The terminated states that this version shows, by attempt."""
    status, attempt = container_status(version, name), _attempt(version, name)
    state = status.get("state", {})
    earlier = attempt if "waiting" in state else attempt - 1
    ends = {earlier: status.get("lastState", {}).get("terminated")}
    if "terminated" in state:
        ends[attempt] = state["terminated"]
    return {number: end for number, end in ends.items() if end}


def _ready_since(version: Object) -> str | None:
    ready = condition(version, "Ready")
    return str(ready["lastTransitionTime"]) if ready.get("status") == "True" else None
