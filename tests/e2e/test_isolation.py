"""What a container can see and do, and what it shares with the rest of its pod."""

import os

import pytest

from harness.pods import IDLE, container

# CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP, NET_BIND_SERVICE, NET_RAW,
# SYS_CHROOT, MKNOD, AUDIT_WRITE and SETFCAP.
DEFAULT_CAPABILITIES = sum(1 << bit for bit in (0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31))
NAMESPACES = ("net", "ipc", "uts", "pid", "mnt")
PRINT_NAMESPACES = f"echo $(for n in {' '.join(NAMESPACES)}; do readlink /proc/1/ns/$n; done)"


@pytest.mark.layouts
def test_containers_share_network_ipc_and_hostname_within_the_pod_only(pods):
    script = f"{PRINT_NAMESPACES}; {IDLE}"
    pair = pods.create("pair", container(script), container(script, "side"))
    single = pods.create("single", container(script))

    main, side = (set(pair.wait_log("\n", name).split()) for name in ("main", "side"))
    stranger = set(single.wait_log("\n").split())
    node = {os.readlink(f"/proc/self/ns/{kind}") for kind in NAMESPACES}

    assert len(main) == len(NAMESPACES)
    assert {shared.partition(":")[0] for shared in main & side} == {"net", "ipc", "uts"}
    assert (main & stranger, main & node) == (set(), set())


def test_command_is_process_1_and_sees_no_other(pods):
    assert pods.output("echo $$ /proc/[0-9]*") == "1 /proc/1\n"


@pytest.mark.parametrize(
    "name, hostname",
    [("web-1", "web-1"), ("x" * 62 + "-cut-here", "x" * 62)],
    ids=["short", "long"],
)
def test_hostname_is_the_name_of_the_pod(pods, name, hostname):
    pod = pods.create(name, container("hostname; cat /etc/hostname"), restartPolicy="Never")
    pod.wait_finished()
    assert pod.log().split() == [hostname, hostname]


@pytest.mark.layouts
def test_root_file_system_is_the_image_and_writes_stay_private(pods, tmp_path):
    script = f"echo changed >/etc/group; rm /bin/seq; touch /new; echo up; {IDLE}"
    pods.create("writer", container(script)).wait_log("up")

    seen = pods.output(f"head -1 /etc/group; ls -d /bin/seq /new /usr {tmp_path} 2>/dev/null; true")

    assert seen == "root:x:0:\n/bin/seq\n"


@pytest.mark.layouts
def test_default_capabilities(pods):
    lines = pods.output("grep -E '^(Cap|NoNewPrivs)' /proc/1/status").splitlines()
    assert {key: int(value, 16) for key, value in (line.split(":") for line in lines)} == {
        "CapBnd": DEFAULT_CAPABILITIES,
        "CapPrm": DEFAULT_CAPABILITIES,
        "CapEff": DEFAULT_CAPABILITIES,
        "CapInh": 0,
        "CapAmb": 0,
        "NoNewPrivs": 0,
    }


@pytest.mark.layouts
def test_kernel_interfaces_are_read_only_or_masked(pods):
    rows = [line.split() for line in pods.output("cat /proc/mounts").splitlines()]
    modes = {row[1]: row[3].split(",")[0] for row in rows}

    assert (modes["/"], modes["/sys"], modes["/proc/sys"]) == ("rw", "ro", "ro")
    assert {row[3].split(",")[0] for row in rows if row[2].startswith("cgroup")} == {"ro"}
    masked = ("/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/acpi", "/sys/firmware")
    assert {path for path in masked if os.path.exists(path)} <= modes.keys()


@pytest.mark.layouts
def test_only_the_standard_devices_can_be_opened(pods):
    # 1:11 is the kernel's log, which is harmless to open for writing if nothing is written.
    script = """
        mknod /dev/zero-again c 1 5 && head -c 3 /dev/zero-again | wc -c
        mknod /dev/log-device c 1 11 && (: >/dev/log-device) 2>&1
        find /dev -type b
    """
    allowed, refused = pods.output(script).splitlines()
    assert allowed == "3"
    assert "not permitted" in refused


def test_container_inherits_nothing_from_the_agent(pods):
    direct = container(command=["grep", "-E", "^Sig(Blk|Ign)", "/proc/1/status"])
    masks = [int(line.split()[1], 16) for line in pods.output(direct).splitlines()]
    descriptors = pods.output(container(command=["ls", "/proc/1/fd"])).split()
    environment = pods.output(container(command=["env"]))

    assert masks == [0, 0]
    assert descriptors == ["0", "1", "2", "3"], "3 is the directory that ls is reading"
    assert "HOSTNAME=" in environment
    assert not [word for word in ("PODVISOR", "KUBECONFIG", "SAN_OPTIONS") if word in environment]
