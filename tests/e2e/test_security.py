"""A pod's security context: users, privileges, seccomp and sysctls."""

import json
import stat
from pathlib import Path

import pytest

from demo import cgroups, tools
from harness.pod import state
from harness.pods import container

RUNTIME_DEFAULT = {"seccompProfile": {"type": "RuntimeDefault"}}


def own_status(field):
    return Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]


def sysctls(values):
    return {"sysctls": [{"name": name, "value": value} for name, value in values.items()]}


def localhost(name):
    return {"seccompProfile": {"type": "Localhost", "localhostProfile": name}}


def test_security_context(pods):
    own = {
        "runAsUser": 7,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]},
    }
    script = "id -u; id -G; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; touch /tmp/x || echo ro"
    output = pods.output(
        container(f"({script}) 2>/dev/null", securityContext=own),
        securityContext={"runAsUser": 1, "runAsGroup": 8, "supplementalGroups": [9]},
    )
    assert output.splitlines() == ["7", "8 9", f"CapBnd:\t{1:016}", "NoNewPrivs:\t1", "ro"]

    root = pods.create("root", securityContext={"runAsNonRoot": True})
    assert "as root" in state(root.wait_waiting("CreateContainerConfigError"), "waiting")["message"]


@pytest.mark.layouts
def test_each_container_gets_its_seccomp_profile(pods, agent):
    source = Path(__file__).with_name("harness") / "try_calls.c"
    tools.run(
        "cc", "-D_GNU_SOURCE", "-Wall", "-Werror", "-static", "-o", pods.shared / "try", source
    )
    rule = {"names": ["rmdir"], "action": "SCMP_ACT_ERRNO"}
    profile = agent.root_dir / "seccomp" / pods.namespace / "own.json"
    profile.parent.mkdir(parents=True)
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    contexts = {
        "main": None,
        "admin": {"capabilities": {"add": ["SYS_ADMIN"]}},
        "own": localhost(f"{pods.namespace}/own.json"),
        "absent": localhost("absent.json"),
    }
    each = [container("/shared/try", n, securityContext=c) for n, c in contexts.items()]
    pod = pods.create("job", *each, securityContext=RUNTIME_DEFAULT, restartPolicy="Never")

    def results(text):
        return dict(line.split("=") for line in text.splitlines())

    found = {n: results(pod.wait_log("rmdir=", n)) for n in ("main", "admin", "own")}
    free = results(tools.run(pods.shared / "try"))
    assert not {"EPERM", "ENOSYS"} & set(free.values())
    never = {"vsock": "EPERM", "keyctl": "EPERM"}
    namespaces = {"unshare": "EPERM", "clone-namespace": "EPERM", "clone3": "ENOSYS"}
    assert found["main"] == free | never | namespaces
    assert found["admin"] == free | never
    assert found["own"] == free | {"rmdir": "EPERM"}
    stuck = pod.wait_waiting("CreateContainerError", container="absent")
    assert "seccomp/absent.json" in state(stuck, "waiting", "absent")["message"]


@pytest.mark.layouts
def test_privileged_container_has_all_that_the_node_has(pods):
    """It only looks: the kernel and the devices are the real ones."""
    script = f"""
        grep -E '^(CapEff|Seccomp):' /proc/self/status | cut -f2; readlink /proc/self/ns/cgroup
        awk '$2 == "/sys" || $2 ~ "^/proc/" {{print $2, substr($4, 1, 2)}}' /proc/mounts
        awk '$3 ~ "^cgroup" {{print "cgroups", substr($4, 1, 2)}}' /proc/mounts | sort -u
        cat {cgroups.ROOT}/devices/devices.list 2>/dev/null || echo 'a *:* rwm'
        find /dev -type b -o -type c
    """
    context = {"privileged": True, "capabilities": {"drop": ["ALL"]}, **RUNTIME_DEFAULT}
    lines = pods.output(container(script, securityContext=context)).splitlines()

    namespace = str(Path("/proc/self/ns/cgroup").readlink())
    unfiltered = own_status("Seccomp")
    assert lines[:3] == [own_status("CapBnd"), unfiltered, namespace]
    assert lines[3:6] == ["/sys rw", "cgroups rw", "a *:* rwm"]
    modes = {str(path): path.lstat().st_mode for path in Path("/dev").iterdir()}
    devices = {path for path, mode in modes.items() if stat.S_ISCHR(mode) or stat.S_ISBLK(mode)}
    assert devices - set(lines) <= {"/dev/console", "/dev/ptmx"}


def test_safe_sysctls_change_the_pods_namespaces_alone(pods):
    files = [Path("/proc/sys/net/ipv4/tcp_fin_timeout"), Path("/proc/sys/kernel/shm_rmid_forced")]
    before = [file.read_text() for file in files]
    context = sysctls({"net.ipv4.tcp_fin_timeout": "17", "kernel/shm_rmid_forced": "1"})
    context["seLinuxOptions"] = {"type": "spc_t"}
    refused = pods.create("refused", securityContext=sysctls({"net.ipv4.tcp_fin_timeout": "x"}))

    assert pods.output(f"cat {files[0]} {files[1]}", securityContext=context) == "17\n1\n"
    assert [file.read_text() for file in files] == before
    refused.wait_event("FailedCreatePodSandBox", 'net.ipv4.tcp_fin_timeout to "x"')


def test_node_can_allow_unsafe_sysctls_and_filter_every_container(pods, new_agent):
    spare = new_agent()
    spare.write_config(allowedUnsafeSysctls=["net.ipv4.conf.*"], seccompDefault=True)
    spare.start()
    script = "cat /proc/sys/net/ipv4/conf/eth0/arp_ignore; grep Seccomp: /proc/self/status"
    context = sysctls({"net.ipv4.conf.eth0.arp_ignore": "1"})
    assert pods.output(script, securityContext=context, nodeName=spare.node) == "1\nSeccomp:\t2\n"


def test_pod_that_the_node_cannot_confine_as_it_asks_is_rejected(pods):
    """The sandbox mounts no securityfs, so it has no AppArmor on any host."""
    contexts = {
        "SysctlForbidden": sysctls({"net.core.somaxconn": "1024"}),
        "AppArmor": {"appArmorProfile": {"type": "RuntimeDefault"}},
    }
    made = {why: pods.create(why.lower(), securityContext=c) for why, c in contexts.items()}
    for reason, pod in made.items():
        status = pod.wait_finished()["status"]
        assert (status["phase"], status["reason"]) == ("Failed", reason)
