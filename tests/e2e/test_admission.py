"""The node fails a pod that does not fit, and no other. tests/unit/test_fit.c has the rules."""

import signal

from demo.wait import wait_for
from harness import disturb
from harness.pods import container, until_released
from harness.proxy import status

SEAT = "example.com/seat"


def on_port(port):
    """On the host's network, so that it needs no plugin. Nothing listens."""
    return {"hostNetwork": True, "fields": {"ports": [{"containerPort": port}]}}


def verdict(pod):
    """Why it was rejected, or None."""
    return pod.wait_seen("a status", lambda seen: "startTime" in seen["status"])["status"].get(
        "reason"
    )


def test_rejected_pod_fails_as_under_kubelet_and_never_runs(pods, agent):
    main = container("touch /shared/ran", resources={"requests": {"cpu": "4000"}})
    pod = pods.create("big", main)

    final = pod.wait_finished()["status"]

    event = pod.wait_event("OutOfcpu", "Node didn't have enough resource: cpu, requested: 4000000,")
    assert event["type"] == "Warning"
    assert (final["phase"], final["reason"]) == ("Failed", "OutOfcpu")
    assert final["message"] == f"Pod was rejected: {event['message']}"
    wait_for("its worker to leave", lambda: not agent.processes(uid=pod.uid))
    disturb.wait_for_a_status(pod)
    pod.delete()
    assert pod.wait_last_version()["status"]["message"] == final["message"]
    assert not any("containerStatuses" in seen["status"] for seen in pod.history())
    assert not (pods.shared / "ran").exists()


def test_one_of_racing_pods_gets_the_last_room_and_passes_it_on(api, pods, spare):
    api.patch(f"{spare.node_path}/status", {"status": {"capacity": {SEAT: "1"}}})
    wait_for(
        "allocatable to follow", lambda: SEAT in api.get(spare.node_path)["status"]["allocatable"]
    )

    def create(name):
        main = container(until_released("go"), resources={"limits": {SEAT: "1"}})
        return pods.create(name, main, nodeName=spare.node, restartPolicy="Never")

    racers = [create(name) for name in ("a", "b", "c")]
    assert sorted(map(str, map(verdict, racers))) == ["None", f"OutOf{SEAT}", f"OutOf{SEAT}"]

    pods.release("go")
    for pod in racers:
        pod.wait_finished()
    assert verdict(create("next")) is None

    api.patch(f"{spare.node_path}/status", {"status": {"capacity": {SEAT: None}}})
    wait_for("it to go", lambda: SEAT not in api.get(spare.node_path)["status"]["allocatable"])


def test_claim_outlasts_every_process_and_a_reboot_but_not_a_forced_deletion(api, machine):
    machine.start()
    holder = machine.create("holder", **on_port(18501))
    holder.wait_ready()

    # Neither its worker nor the nodeworker's memory can vouch for it.
    worker = machine.process("podworker", holder.uid)
    disturb.kill(worker, signal.SIGSTOP)
    disturb.replace(machine, "nodeworker")
    assert verdict(machine.create("rival", **on_port(18501))) == "NodePorts"

    machine.power_off()
    late = machine.create("late", **on_port(18501))
    machine.start()
    assert verdict(late) == "NodePorts"
    machine.wait_runs(holder, 2)

    worker = machine.process("podworker", holder.uid)
    disturb.kill(worker, signal.SIGSTOP)
    holder.delete(grace=0)
    heir = machine.create("heir", **on_port(18501))
    machine.process("podworker", heir.uid)
    assert verdict(machine.create("misfit", os={"name": "windows"})) == "PodOSNotSupported"
    disturb.kill(worker, signal.SIGCONT)
    heir.wait_ready()
    assert not holder.workload()


def test_admitted_pod_stays_when_it_no_longer_fits(api, machine):
    machine.start({"node-labels": "example.com/zone=a"})
    pod = machine.create("web", nodeSelector={"example.com/zone": "a"})
    before = pod.first_ready()

    api.patch(machine.node_path, {"metadata": {"labels": {"example.com/zone": "b"}}})
    machine.restart({"max-pods": 1})
    disturb.wait_for_a_status(pod)

    disturb.assert_undisturbed(pod, before)
    assert verdict(machine.create("extra")) == "OutOfpods"


def test_node_is_read_again_before_a_rejection_however_long_that_takes(api, proxied):
    def fall_behind(exchange):
        exchange.on_line = lambda _: None

    def fail(exchange):
        exchange.answer(500, status(500, "InternalError"))

    proxied.start()
    proxied.link.inject("WATCH", fall_behind, times=1000, path_part="/nodes")
    watches = len(proxied.link.seen("WATCH", "/nodes"))
    disturb.replace(proxied, "watcher")
    wait_for("a new watch", lambda: len(proxied.link.seen("WATCH", "/nodes")) > watches)
    labels = {"example.com/zone": "new"}
    api.patch(proxied.node_path, {"metadata": {"labels": labels}})
    failure = proxied.link.inject("LIST", fail, times=2, path_part=proxied.node_path)

    assert verdict(proxied.create("fits", nodeSelector=labels)) is None
    assert failure.times == 0
    assert (
        verdict(proxied.create("astray", nodeSelector={"example.com/zone": "old"}))
        == "NodeAffinity"
    )


def test_without_a_node_object_the_flags_decide(machine):
    flags = {"node-labels": "example.com/zone=a", "register-with-taints": "edge=yes:NoExecute"}
    machine.start({**flags, "register-node": "false"}, wait=False)
    selector, tolerations = {"example.com/zone": "a"}, [{"key": "edge", "operator": "Exists"}]

    assert verdict(machine.create("suited", nodeSelector=selector, tolerations=tolerations)) is None
    assert verdict(machine.create("unsuited", nodeSelector=selector)) == "TaintToleration"
