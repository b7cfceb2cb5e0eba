"""A node from `make install` in a clone, joined by podvisorctl, with runc."""

import json

import pytest

from demo import tools
from demo.wait import wait_for
from harness import kubeadm

from . import workloads
from .machine import PARTS

pytestmark = pytest.mark.timeout(900)


def test_a_clone_installs_joins_and_runs_a_pod(machine, api):
    depends = tools.run("dpkg-deb", "--field", PARTS / "1.deb", "Depends").strip()
    machine.run(f"apt-get satisfy -y 'runc, dbus, {depends}'")
    machine.run("tar -xC / --no-overwrite-dir", (PARTS / "clone.tar").read_bytes())
    join = kubeadm.join_command().replace("kubeadm", "podvisorctl", 1)

    assert json.loads(machine.run(f"{join} -o json 2>/dev/console"))["started"]

    workloads.wait_node_ready(api)
    main = {"resources": {"limits": {"memory": "32Mi"}}}
    script = "cat /sys/fs/cgroup/memory.max"
    workloads.create(api, "hello", workloads.spec(script, main, restartPolicy="Never"))
    assert workloads.wait_ended(api, "hello")["exitCode"] == 0
    assert tools.run("kubectl", "logs", "hello") == f"{32 << 20}\n"
    api.delete(f"{workloads.PODS}/hello")
    wait_for("the pod to go", lambda: not api.find(f"{workloads.PODS}/hello"))
    assert machine.run("find /usr/bin /usr/sbin -name crun") == ""


def test_doctor_names_what_keeps_the_service_from_starting(machine):
    machine.run("systemctl stop podvisor; echo 'maxPods: many' >>/var/lib/kubelet/config.yaml")

    code, said = machine.attempt("podvisorctl doctor")

    assert code == 6 and "maxPods" in said, said
