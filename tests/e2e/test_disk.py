"""A full disk or a damaged file harms only the pod concerned, which says so."""

import contextlib
import itertools
import os
import re
import secrets

import pytest

from demo import image, registry, tools
from demo.wait import wait_for
from harness import leftovers, trees
from harness.ctl import Ctl
from harness.disturb import assert_undisturbed, replace, wait_for_a_status
from harness.pod import container_status, state
from harness.sources import Source

NO_SPACE = "No space left on device"


class Disk:
    """A small tmpfs on one of the node's directories. It stays until the sandbox goes."""

    def __init__(self, directory):
        options = "size=12m,nr_inodes=2000"
        tools.run("mount", "--mkdir", "-t", "tmpfs", "-o", options, "tmpfs", directory)
        self._ballast = directory / "ballast"

    def fill(self):
        """Takes every free block and inode."""
        self._ballast.mkdir(exist_ok=True)
        with contextlib.suppress(OSError), open(self._ballast / "blocks", "ab", 0) as file:
            for _ in range(4096):
                file.write(bytes(4096))
        with contextlib.suppress(OSError):
            for _ in range(2000):
                (self._ballast / secrets.token_hex(8)).touch()

    def free(self):
        tools.run("rm", "-r", self._ballast)

    @contextlib.contextmanager
    def full(self):
        self.fill()
        try:
            yield
        finally:
            self.free()


def wait_complaint(pod, text):
    def complains():
        return any(text in event["message"] for event in pod.events())

    wait_for(f"pod {pod.name} to tell of {text}", complains, explain=pod.describe)


def assert_untouched(machine, pod):
    wait_for_a_status(pod)
    assert_undisturbed(pod, pod.first_ready())
    assert machine.runs(pod) == ["run"] and pod.workload()


def start_all(machine, *names, **spec):
    made = [machine.create(name, **spec) for name in names]
    for pod in made:
        pod.wait_ready()
        machine.wait_runs(pod, 1)
    return made


@pytest.mark.parametrize("directory", ["state-dir", "root-dir", "pod-logs-dir", "run-dir"])
def test_full_disk_holds_up_only_starts_and_heals(machine, directory):
    disk = Disk(machine.directories()[directory])
    machine.start()
    steady, crashes, deleted = start_all(machine, "steady", "crashes", "deleted")
    [job] = start_all(machine, "job", restartPolicy="Never")

    with disk.full():
        new = machine.create("new")
        wait_complaint(new, NO_SPACE)
        machine.kill()
        machine.start()
        assert_untouched(machine, steady)
        assert machine.runs(new) == []
        machine.end(job)
        machine.end(crashes)
        wait_for("the job's exit", lambda: not job.workload())
        disk.fill()
        deleted.delete()
        deleted.wait_gone()
        deleted.wait_no_leftovers()

    assert state(job.wait_finished(), "terminated")["exitCode"] == 7
    machine.wait_runs(new, 1)
    machine.wait_runs(crashes, 2)
    crashes.wait("a restart", lambda seen: container_status(seen)["restartCount"] >= 1)
    crashes.wait_ready()
    assert machine.runs(job) == machine.runs(steady) == ["run"]


def test_node_registers_on_a_disk_that_was_full_from_the_start(machine):
    disk = Disk(machine.state_dir / "images")
    with disk.full():
        machine.start()
        wait_complaint(machine.create("early"), NO_SPACE)
    machine.wait_runs(machine.create("late"), 1)


def test_image_that_does_not_fit_fails_only_its_pod(machine):
    Disk(machine.state_dir)
    machine.start()
    [steady] = start_all(machine, "steady")
    huge = image.busybox(image.layer(image.file("huge", bytes(13 << 20))))
    reference = registry.push(f"huge-{machine.node}:1", huge)
    wait_complaint(machine.create("huge", fields={"image": reference}), NO_SPACE)
    assert list(machine.state_dir.glob("images/drafts/*")) == []
    machine.end(steady)
    machine.wait_runs(steady, 2)


def test_copy_that_cannot_be_saved_goes_and_returns_with_the_space(api, pods, machine):
    disk = Disk(machine.state_dir)
    machine.start()
    settings = Source(api, pods, "configMap", "settings").put("old")
    pod = machine.create("web", "$WORD", {"envFrom": [settings.env()]})
    pod.wait_ready()

    def copies():
        return trees.texts(machine.pod_dir(pod.uid), "kept-conf*.json")

    with disk.full():
        settings.put("new" * 3000)
        pod.wait_event("FailedSave", 'Cannot keep a copy of configmap "settings"')
        assert copies() == []
    assert "newnew" in wait_for("the copy", copies)[0]


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def empty(file):
    os.truncate(file, 0)


def test_damaged_file_holds_its_pod_back_until_the_api_server_returns(api, pods, machine):
    machine.start()
    settings = Source(api, pods, "configMap", "settings").put("run")
    spec = {"says": "$WORD", "fields": {"envFrom": [settings.env()]}}
    sound, networked = start_all(machine, "sound", "cni", **spec)
    names = ["record", "manifest", "kept-configmap", "kept-services"]
    harmed = start_all(machine, *names, **spec)

    machine.link.refuse()
    machine.power_off()
    for pod, damage in zip((networked, *harmed), itertools.cycle((empty, cut))):
        for file in machine.pod_dir(pod.uid).glob(f"{pod.name}*.json"):
            damage(file)
    machine.start_offline()

    for pod in (sound, networked):
        assert machine.wait_runs(pod, 2) == ["run", "run"]
    for pod in harmed:

        def names_the_file(row):
            return row["warning"] and re.search(rf"{pod.name}\S*\.json", row["warning"]["message"])

        Ctl(machine).wait_pod(pod.uid, f"a warning about the {pod.name}", names_the_file)
        assert machine.runs(pod) == ["run"]

    machine.link.start()
    for pod in (sound, networked, *harmed):
        assert machine.wait_runs(pod, 2) == ["run", "run"]
        pod.wait("one restart", lambda seen: container_status(seen)["restartCount"] == 1)
        assert len(leftovers.leased_addresses(pod.uid)) == 1

    machine.reboot_offline()
    for pod in harmed:
        machine.wait_runs(pod, 3)


def test_running_pod_is_untouched_by_a_damaged_file_but_its_record(machine):
    machine.start()
    [pod] = start_all(machine, "web")
    machine.kill()
    for file in machine.pod_dir(pod.uid).glob("*.json"):
        if file.name != "record.json":
            empty(file)
    machine.start()
    assert_untouched(machine, pod)


def test_damaged_image_file_costs_at_most_a_pull(machine):
    machine.start()
    [pod] = start_all(machine, "web")
    for count, part in enumerate(["records/*", "references/*", "format"], 2):
        machine.kill()
        files = {file: file.read_text() for file in (machine.state_dir / "images").glob(part)}
        for file in files:
            empty(file)
        machine.start()
        machine.end(pod)
        machine.wait_runs(pod, count)
        assert files and {file: file.read_text() for file in files} == files
    assert "counts as absent" in machine.log() and "name is lost" in machine.log()


def test_damaged_settings_are_written_again(machine):
    machine.start({"hang-timeout": "9s"})
    steady, crashes = start_all(machine, "steady", "crashes")
    file = machine.run_dir / "settings.json"

    empty(file)
    machine.end(crashes)
    machine.wait_runs(crashes, 2)
    cut(file)
    replace(machine, "podworker", steady.uid)
    assert_untouched(machine, steady)
