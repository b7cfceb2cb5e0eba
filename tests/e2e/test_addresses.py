"""No address leaks when a CNI plugin outlives its job, or is cut short."""

import json
import os
import signal

from demo import network
from demo.wait import wait_for

# Its ADD leases the address late: after a DEL, if one comes too early, and else after two seconds.
SLOW_PLUGIN = """#!/bin/sh
cd "$(dirname "$0")"
echo "$CNI_COMMAND begins" >>calls
if [ "$CNI_COMMAND" = ADD ]; then
    for _ in $(seq 600); do test -e go && break; sleep 0.1; done
    for _ in $(seq 20); do grep -q 'DEL ends' calls && break; sleep 0.1; done
fi
/usr/lib/cni/host-local
echo "$CNI_COMMAND ends" >>calls
"""


def test_deletion_waits_for_the_plugin_of_a_killed_job(pods, new_agent, tmp_path):
    (tmp_path / "slow").write_text(SLOW_PLUGIN)
    (tmp_path / "slow").chmod(0o755)
    ipam = {"type": "host-local", "subnet": "10.246.0.0/24", "dataDir": str(tmp_path)}
    config = {"cniVersion": "1.0.0", "name": "leases", "plugins": [{"type": "slow", "ipam": ipam}]}
    (tmp_path / "10-slow.conflist").write_text(json.dumps(config))
    flags = {"cni-conf-dir": tmp_path, "cni-bin-dir": f"{tmp_path}:/usr/lib/cni"}
    spare = new_agent()
    spare.start(flags)
    pod = pods.create("web", nodeName=spare.node)
    calls = tmp_path / "calls"
    wait_for("the ADD to begin", calls.exists)

    spare.kill()
    os.kill(spare.process("job", pod.uid).pid, signal.SIGKILL)
    pod.delete(grace=0)
    spare.start(flags)
    (tmp_path / "go").touch()

    pod.wait_no_leftovers()
    wait_for("the ADD to end", lambda: "ADD ends" in calls.read_text())
    assert calls.read_text().splitlines() == ["ADD begins", "ADD ends", "DEL begins", "DEL ends"]
    assert (tmp_path / "leases/last_reserved_ip.0").exists()
    assert list((tmp_path / "leases").glob("10.246.*")) == []


def test_lease_that_was_left_empty_is_released(pods):
    """host-local does not sync its leases, so this is how a power loss leaves a new one."""
    damaged, intact = pods.create("damaged"), pods.create("intact")
    lost, kept = (
        network.ADDRESS_LEASES / pod.wait_ready()["status"]["podIP"] for pod in (damaged, intact)
    )
    os.truncate(lost, 0)

    damaged.delete()
    damaged.wait_gone()

    assert not lost.exists()
    assert intact.uid in kept.read_text()
