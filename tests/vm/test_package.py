"""The life of one node from the package. Each test goes on from the last."""

import json

import pytest

from demo import tools
from demo.api import condition
from demo.wait import wait_for
from harness import kubeadm

from . import addons, workloads
from .machine import NAME, PARTS
from .workloads import NODE, PODS

SERVICE_IP = "10.96.0.80"
MIB = 1 << 20
LIMITS = {"cpu": "500m", "memory": "64Mi"}
RESOURCES = {
    "sure": {"limits": LIMITS},
    "burst": {"requests": {"cpu": "50m", "memory": "16Mi"}, "limits": LIMITS},
}
SERVE = (
    "echo started >>/data/$HOSTNAME; sync; hostname >/tmp/index.html; httpd -h /tmp;"
    "trap 'echo stopped >>/data/$HOSTNAME; exit 0' TERM; sleep 86400 & wait"
)
# As in kubeadm's package.
KUBEADM_DROP_IN = "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_KUBEADM_ARGS\n"
pytestmark = pytest.mark.timeout(900)


def install(machine, revision):
    machine.put("/tmp/p.deb", (PARTS / f"{revision}.deb").read_bytes())
    return machine.run("apt-get install -y -o APT::Install-Recommends=1 /tmp/p.deb")


def inside(pod, script):
    return tools.run("kubectl", "exec", pod, "--", "sh", "-c", script).strip()


def limits(machine, name):
    """Of the pod's slice, and as its container sees them."""
    cgroup = json.loads(machine.run(f"podvisorctl inspect -o json {name}"))["cgroup"]
    assert cgroup.startswith("/kubepods.slice/") and cgroup.endswith(".slice")
    outer = machine.run(f"cd /sys/fs/cgroup{cgroup}; cat memory.max cpu.max")
    inner = inside(name, "cd /sys/fs/cgroup; cat memory.max cpu.max")
    return [*outer.split("\n"), *inner.split("\n")]


def assert_serving(machine, api, restarts, memory=64):
    def are_ready():
        seen = [workloads.status(api, name) for name in RESOURCES]
        return all(each.get("ready") and each["restartCount"] == restarts for each in seen)

    def answers():
        fetch = f"for i in `seq 16`; do timeout 3 wget -qO- {SERVICE_IP} || break; done"
        return set(inside("sure", fetch).split())

    wait_for("the pods", are_ready, 240, lambda: [each["status"] for each in api.items(PODS)])
    wait_for("both behind the Service", lambda: answers() == set(RESOURCES), 120, answers)
    for name, size in zip(RESOURCES, (memory, 64)):
        assert limits(machine, name) == [str(size * MIB), "50000 100000"] * 2
        assert inside(name, "cat /data/$HOSTNAME").split() == ["started"] * (restarts + 1)
    assert json.loads(machine.run("podvisorctl status -o json"))["problems"] == []


def workload_pids(machine):
    """The first of each container."""
    lists = "find /sys/fs/cgroup/kubepods.slice -name cgroup.procs"
    return machine.run(f"for list in $({lists} | sort); do sort -n $list | head -n1; done")


def test_the_package_installs_with_no_more_than_its_dependencies(machine):
    assert machine.run("stat -fc %T /sys/fs/cgroup") == "cgroup2fs"

    install(machine, 1)

    assert machine.run("dpkg --verify podvisor") == ""
    assert machine.run("systemctl is-enabled podvisor") == "enabled"
    code, said = machine.attempt("podvisorctl doctor -o json")
    problems = {each["check"] for each in json.loads(said) if each["verdict"] == "problem"}
    assert code == 6 and "api" in problems, said
    assert not problems & {"kernel", "cgroups", "overlayfs", "runtime", "cni"}, said


def test_the_real_kubeadm_joins_it(machine, api):
    machine.put("/usr/bin/kubeadm", addons.program("kubeadm").read_bytes(), 0o755)
    machine.put("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", KUBEADM_DROP_IN)
    machine.run("systemctl daemon-reload")

    said = machine.run(kubeadm.join_command())

    print(said)
    assert "This node has joined the cluster" in said
    workloads.wait_node_ready(api)
    version = api.get(NODE)["status"]["nodeInfo"]["kubeletVersion"]
    assert machine.run("kubelet --version") == f"Kubernetes {version}"
    findings = json.loads(machine.run("podvisorctl doctor -o json"))
    assert [each for each in findings if each["verdict"] != "ok"] == []


def test_pods_with_limits_serve_behind_kube_proxy(machine, api):
    machine.run("mkdir /srv/data")
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}
    claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {**claim, "capacity": {"storage": "1Mi"}, "local": {"path": "/srv/data"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}
    claim["resources"] = {"requests": volume["capacity"]}
    service = {"clusterIP": SERVICE_IP, "selector": {"tier": "web"}, "ports": [{"port": 80}]}
    for path, spec in {
        "persistentvolumes": volume,
        "namespaces/default/persistentvolumeclaims": claim,
        "namespaces/default/services": service,
    }.items():
        api.create(f"/api/v1/{path}", {"metadata": {"name": "web"}, "spec": spec})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "web"}}]

    for name, resources in RESOURCES.items():
        main = {"resources": resources, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        spec = workloads.spec(SERVE, main, volumes=volumes)
        api.create(PODS, {"metadata": {"name": name, "labels": {"tier": "web"}}, "spec": spec})

    assert_serving(machine, api, 0)


def test_the_oom_killer_takes_a_pod_and_podvisor_last(machine, api):
    hungry = workloads.spec(
        "tail /dev/zero", {"resources": {"limits": LIMITS}}, restartPolicy="Never"
    )
    workloads.create(api, "hungry", hungry)

    assert workloads.wait_ended(api, "hungry")["reason"] == "OOMKilled"
    ours = "for p in /proc/[0-9]*; do case $(readlink $p/exe) in */podvisor-pause) ;; */podvisor*)"
    assert set(machine.run(f"{ours} cat $p/oom_score_adj; esac; done").split()) == {"-999"}
    assert inside("sure", "cat /proc/1/oom_score_adj") == "-997"
    uid = api.delete(f"{PODS}/hungry")["metadata"]["uid"].replace("-", "_")
    units = "systemctl list-units --all --plain --no-legend"
    wait_for("its units to go", lambda: uid not in machine.run(units))
    assert machine.run(f"{units} --failed") == ""


def test_a_resize_and_the_reservation_outlast_a_daemon_reload(machine, api):
    larger = {kind: {"memory": "96Mi"} for kind in ("requests", "limits")}
    api.patch(
        f"{PODS}/sure/resize", {"spec": {"containers": [{"name": "main", "resources": larger}]}}
    )
    wait_for("it", lambda: workloads.status(api, "sure")["resources"]["limits"]["memory"] == "96Mi")

    machine.run("systemctl daemon-reload; systemctl daemon-reexec")

    assert_serving(machine, api, 0, 96)
    capacity = int(api.get(NODE)["status"]["capacity"]["memory"].removesuffix("Ki")) * 1024
    assert int(machine.run("cat /sys/fs/cgroup/kubepods.slice/memory.max")) == capacity - 100 * MIB


def test_pods_run_on_through_a_restart_of_the_unit(machine, api):
    before = workload_pids(machine)

    machine.run("systemctl restart podvisor")

    wait_for("the gateway", lambda: machine.attempt("podvisorctl status")[0] == 0)
    assert workload_pids(machine) == before
    assert_serving(machine, api, 0, 96)


def test_pods_run_on_through_an_upgrade_of_the_package(machine, api):
    machine.run("echo '# mine' >>/etc/default/podvisor")
    before = workload_pids(machine)

    assert "podvisorctl" not in install(machine, 2)

    assert machine.run("dpkg-query -Wf '${Version}' podvisor").endswith("-2")
    assert machine.run("tail -n1 /etc/default/podvisor") == "# mine"
    agent = "/sys/fs/cgroup/system.slice/podvisor.service/cgroup.procs"
    programs = machine.run(f"for p in $(cat {agent}); do readlink /proc/$p/exe || :; done")
    assert "podvisor-podworker" in programs and "(deleted)" not in programs
    wait_for("the gateway", lambda: machine.attempt("podvisorctl status")[0] == 0)
    assert workload_pids(machine) == before
    assert_serving(machine, api, 0, 96)


def test_pods_come_back_after_a_power_cut(machine, api):
    machine.cut_power()

    machine.boot()

    assert_serving(machine, api, 1, 96)


def test_a_shutdown_stops_the_pods_first(machine, api):
    wait_for("a hold", lambda: "shutdown" in machine.run("systemd-inhibit --list --mode=delay"))

    machine.run("systemctl poweroff")

    machine.qemu.wait_exit(120)
    for name in RESOURCES:
        pod = api.get(f"{PODS}/{name}")
        assert condition(pod, "DisruptionTarget")["reason"] == "TerminationByKubelet"
        assert workloads.status(api, name)["state"]["terminated"]["exitCode"] == 0
    machine.boot()
    workloads.wait_node_ready(api)
    assert machine.run("cat /srv/data/sure").split() == ["started", "started", "stopped"]


def test_reset_and_purge_leave_no_pod_and_keep_the_data(machine, api):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "web"}}]
    main = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    workloads.create(api, "last", workloads.spec(SERVE, main, volumes=volumes))
    wait_for("the pod", lambda: workloads.status(api, "last").get("ready"), 240)

    assert json.loads(machine.run("podvisorctl reset -o json"))["faults"] == []
    machine.run("apt-get purge -y podvisor")

    assert workload_pids(machine) == ""
    assert not [line for line in machine.run("cat /proc/mounts").split("\n") if "/pods/" in line]
    assert (
        machine.run("find /etc/systemd /etc/default -name '*podvisor*' -o -lname '*podvisor*'")
        == ""
    )
    assert machine.run("ls /srv/data").split() == ["burst", "last", "sure"]


def test_the_package_leaves_a_kubelet_alone_until_it_is_enabled(machine):
    unit = "[Service]\nExecStart=/bin/sleep 86400\n[Install]\nWantedBy=multi-user.target\n"
    machine.put("/usr/lib/systemd/system/kubelet.service", unit)
    machine.put("/usr/bin/kubelet", "#!/bin/sh\nexec sleep 86400\n", 0o755)
    machine.run("systemctl daemon-reload; systemctl enable --now kubelet")

    def runs():
        return machine.run("systemctl show -P Id,ActiveState kubelet").split()

    assert "not enabled" in install(machine, 2)
    assert runs() == ["kubelet.service", "active"]
    machine.run("systemctl disable --now kubelet; systemctl enable --now podvisor")
    assert runs() == ["podvisor.service", "active"]
    machine.run("podvisorctl reset; systemctl disable podvisor; systemctl enable --now kubelet")
    assert runs() == ["kubelet.service", "active"]
