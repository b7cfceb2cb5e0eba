"""podvisorctl doctor and reset, which need no supervisor."""

import json
import os
import shutil

from demo import kubeconfig, tools
from harness import leftovers
from harness.ctl import UNHEALTHY, Ctl
from harness.pods import container


def examine(agent, *flags):
    done = Ctl(agent).run("doctor", "-ojson", "--", *flags)
    findings = {each["check"]: each for each in json.loads(done.stdout)}
    has_problem = any(each["verdict"] == "problem" for each in findings.values())
    assert done.returncode == (UNHEALTHY if has_problem else 0)
    assert all((each["verdict"] == "ok") == (each["remedy"] is None) for each in findings.values())
    return findings


def test_the_doctor_finds_nothing_wrong_with_a_node_that_works(agent):
    findings = examine(agent)

    checks = "kernel cgroups overlayfs mounts runtime cni api certificate clock service"
    assert list(findings) == checks.split()
    assert [name for name, each in findings.items() if each["verdict"] == "problem"] == []
    assert findings["clock"]["verdict"] == findings["service"]["verdict"] == "ok"
    assert f"accepts node {agent.node}" in Ctl(agent).text("doctor")


def test_the_doctor_names_each_fault_and_its_remedy(new_agent, tmp_path):
    node = new_agent()
    away = kubeconfig.write(tmp_path / "away", "https://127.0.0.1:1", node.identity)
    broken = [
        f"--kubeconfig={away}",
        "--oci-runtime=/bin/false",
        f"--cni-bin-dir={tmp_path}",
        "--state-dir=/etc/podvisor",
    ]

    findings = examine(node, *broken)

    for check, finding, remedy in [
        ("overlayfs", "cannot write to the file system of /etc/podvisor", "--state-dir"),
        ("runtime", "false fails", "crun"),
        ("cni", 'plugin "bridge" is not in', "containernetworking-plugins"),
        ("api", "cannot reach the API server", "the network"),
    ]:
        assert findings[check]["verdict"] == "problem"
        assert finding in findings[check]["finding"] and remedy in findings[check]["remedy"]
    assert findings["service"]["verdict"] == "warning"
    unjoined = examine(node, f"--config={tmp_path}/none")
    assert f"{tmp_path}/none" in unjoined["configuration"]["finding"]
    assert "kubeadm token create" in unjoined["api"]["remedy"]
    assert not node.run_dir.exists() and not os.path.exists("/etc/podvisor/state.lock")


def test_reset_removes_every_pod_and_nothing_under_a_mount(pods, spare, tmp_path):
    volumes = [{"name": "e", "emptyDir": {"medium": "Memory"}}]
    mounts = [{"name": "e", "mountPath": "/e", "subPath": "part"}]
    running = pods.create(
        "running",
        container(volumeMounts=mounts),
        nodeName=spare.node,
        volumes=volumes,
        shareProcessNamespace=True,
    )
    done = pods.create("done", container("true"), nodeName=spare.node, restartPolicy="Never")
    running.wait_ready(), done.wait_finished()
    (tmp_path / "data/below").mkdir(parents=True)
    tools.run("mount", "-t", "tmpfs", "tmpfs", tmp_path / "data/below")
    (tmp_path / "data/below/kept").touch()
    stage = spare.root_dir / "plugins/kubernetes.io/csi/d/1/global mount"
    for place in (
        spare.root_dir / "pods" / running.uid / "volumes/kubernetes.io~csi/v/mount",
        stage,
    ):
        tools.run("mount", "--mkdir", "--rbind", tmp_path / "data", place)

    assert Ctl(spare).json("reset") == {"faults": [], "stopped": True, "pods": 2}

    assert spare.daemon.wait_exit() == 0
    running.wait_no_leftovers(), done.wait_no_leftovers()
    assert leftovers.mounts(spare.node) == [] and not stage.exists()
    assert (tmp_path / "data/below/kept").exists()
    tools.run("umount", tmp_path / "data/below")
    shutil.rmtree(spare.run_dir)
    again = Ctl(spare).text("reset", "--", *spare.command()[1:])
    assert again.startswith("Removed 0 pods.")
    spare.start()
    running.wait_log("", attempt=1), running.wait_ready()
