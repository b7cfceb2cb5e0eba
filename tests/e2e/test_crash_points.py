"""Each process dies before and after each step with an outside effect, and nothing is lost."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest

from harness.crash_walk import DELETED, FINISHES, ROUTES, STRETCHES, Lane, Trip, travel
from harness.subjects import Subjects

LANES = 8
RETRIES = 2

# Each must have a point before it and one after it.
STEPS = {
    "podworker": "save mkdir remove start signal send",
    "keeper": "save start splice append",
    "job:volumes": "mount save link",
    "job:sandbox-up": "cgroup-create mount cni-add save",
    "job:prepare": "mount save link",
    "job:remove": "cgroup-remove unmount remove",
    "job:sandbox-down": "cgroup-remove cni-del unmount remove",
    "job:release": "unmount remove",
    "job:purge": "unmount remove",
    "supervisor": "start send",
    "watcher": "send",
    "patcher": "request send",
    "nodeworker": "send",
}

# How often these happen depends on timing. News that comes together is saved and sent as one, and
# each status comes back as an object and a manifest; a token is asked for until the authorizer has
# heard of the pod; Events are posted when there is time.
UNSTEADY = {"record.json", "STATUS", "PATCH", "STATUS_DONE", "OBJECT", "MANIFEST"}
UNSTEADY |= {"manifest.json", "REQUEST", "REPLY", "POST"}

# These repeat alike: for each piece of output, each version of the pod, each cgroup hierarchy.
REPEATED = {"splice", "mark", "append", "OBJECT", "cgroup-remove"}


def depends_on_timing(point):
    return point.what == "POST" or (point.what in UNSTEADY and point.nth > 1)


def is_worth_a_pod(stretch, point, reached):
    # Both endings run this job alike, and in a job, after one step is before the next. So one
    # ending takes the points before its steps, and the other those after them.
    if point.process == "job:sandbox-down" and (point.when == "after") != (stretch == DELETED):
        return False
    # Of a repeated step, the first time stands for the rest; and the last, if there is one.
    if not REPEATED & {point.step, point.what} or point.nth == 1:
        return True
    return point.step == "cgroup-remove" and replace(point, nth=point.nth + 1) not in reached


def survey(lanes):
    """The points of each stretch, and whether every dry run has reached them."""
    walk(lanes, [Trip(DELETED) for _ in lanes])  # A node's first pod pulls the image.
    dry_runs = [Trip(ending) for ending in (FINISHES, DELETED) * 2]
    walk(lanes, dry_runs)
    points = {}
    for stretch in STRETCHES:
        runs = [trip.reached[stretch] for trip in dry_runs if stretch in trip.reached]
        for point in itertools.chain(*runs):
            if is_worth_a_pod(stretch, point, runs[0]):
                points[stretch, point] = all(point in run for run in runs)
    return points


def plan(points):
    """Few trips that arm each point. A keeper's death changes what follows, so it comes last."""
    endings = Counter(stretch for stretch, _ in points)
    trips = [Trip(ending) for ending in (FINISHES, DELETED) for _ in range(endings[ending])]

    def fits(trip, stretch, point):
        if stretch in trip.armed or stretch not in ROUTES[trip.ending]:
            return False
        armed = {**trip.armed, stretch: point}
        in_order = [armed[each] for each in STRETCHES if each in armed]
        earlier = {each.process for each in in_order[:-1]}
        # A worker may still be away in the next stretch, and then nobody holds a keeper's FIFOs.
        unattended = in_order[-1].process == "keeper" and earlier & {"podworker", "supervisor"}
        return "keeper" not in earlier and not unattended

    for stretch, point in sorted(points, key=lambda each: -STRETCHES.index(each[0])):
        trip = next((trip for trip in trips if fits(trip, stretch, point)), None)
        if not trip:
            trips.append(trip := Trip((FINISHES, DELETED)[len(trips) % 2]))
        trip.armed[stretch] = point
    return trips


def walk(lanes, trips):
    """Returns the armed points that did not fire."""
    travel(lanes, trips)
    violations = [violation for trip in trips for violation in trip.violations]
    assert not violations, "\n".join(violations)
    return [armed for trip in trips for armed in trip.armed.items() if armed[0] not in trip.fired]


@pytest.mark.crash_points
@pytest.mark.exclusive
@pytest.mark.timeout(900)
def test_every_crash_point_keeps_the_promises(api, new_agent, tmp_path):
    with Subjects(api, "walk") as subjects:
        lanes = [Lane(new_agent(), subjects, tmp_path) for _ in range(LANES)]
        points = survey(lanes)

        needed = {("podworker", "save", "drafted"), ("keeper", "save", "drafted")}
        for process, steps in STEPS.items():
            needed |= set(itertools.product([process], steps.split(), ["before", "after"]))
        absent = needed - {(point.process, point.step, point.when) for _, point in points}
        assert not absent, "these steps have no crash point"

        missed = list(points)
        for _ in range(1 + RETRIES):
            missed = walk(lanes, plan(missed))
        print(f"{len(points) - len(missed)} of {len(points)} points have fired. Not these:")
        print(*(f"{stretch}: {point}" for stretch, point in missed), sep="\n")
        # One that only some of the dry runs have reached depends on timing too.
        due = [each for each in missed if points[each] and not depends_on_timing(each[1])]
        assert not due, "these points were armed, and never fired"
        assert subjects.leaks() == []


def test_only_the_sanitizer_build_has_crash_points(agent):
    for program in agent.program.parent.glob("podvisor*"):
        code = program.read_bytes()
        sanitized = b"__asan_init" in code
        assert (b"PODVISOR_CRASH_DIR" in code) == (b"crash_point" in code) == sanitized, program
