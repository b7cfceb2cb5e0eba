"""A keeper may be killed, stopped or upgraded. At worst, later exit codes are lost."""

from pathlib import Path

import pytest

from demo import cgroups


def memberships(pid):
    """The process's cgroup in each mounted hierarchy."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    mounted = {hierarchy.controllers for hierarchy in cgroups.hierarchies()}
    return {controllers: group for _, controllers, group in rows if controllers in mounted}


def move_to_a_service(pid, name):
    """As an init system does, in every hierarchy but that of the freezer."""
    for hierarchy in cgroups.hierarchies():
        if hierarchy.controllers != "freezer":
            group = hierarchy.mount / name
            group.mkdir()
            if "cpuset" in hierarchy.controllers.split(","):
                for knob in ("cpuset.cpus", "cpuset.mems"):
                    (group / knob).write_text((hierarchy.mount / knob).read_text())
            (group / "cgroup.procs").write_text(str(pid))


@pytest.mark.layouts
def test_keeper_leaves_the_cgroup_of_the_service(pods, new_agent):
    spare = new_agent()
    spare.start({"cgroup-root": f"/{spare.node}/below"})
    move_to_a_service(spare.daemon.pid, f"{spare.node}.service")

    pod = pods.create("web", nodeName=spare.node)
    pod.wait_ready()

    service = memberships(spare.process("podworker", pod.uid).pid)
    assert f"/{spare.node}.service" in service.values()
    leaf = f"/{spare.node}/below/podvisor-keepers"
    expected = {name: "/" if group == "/" else leaf for name, group in service.items()}
    assert memberships(spare.process("keeper", pod.uid).pid) == expected
