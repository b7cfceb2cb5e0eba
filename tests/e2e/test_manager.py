"""`podvisor --manager`: its file, its credentials, its election, its life, and podvisorctl."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from demo import pki
from demo.wait import wait_for
from harness import trees
from harness.ctl import UNHEALTHY, complete
from harness.manager import DEFINITIONS, USER, role_of
from harness.proxy import status

PAGE = 250  # objects in one answer to podvisorctl


@pytest.fixture
def echoes(site):
    return site.define("Echo", "echoes")


def signed(site, kind, signature, **fields):
    return site.controller("echo", kind, config={"signature": signature}, **fields)


def round_trip(echoes, name, **expected):
    echoes.create(name, spec={"text": name})
    return echoes.wait_status(name, phase="Echoed", text=name, **expected)


def wait_problem(manager, pattern):
    def problems():
        return manager.ctl.json("status")["problems"]

    wait_for(pattern, lambda: any(re.search(pattern, p) for p in problems()), explain=problems)


def wait_healthy(manager):
    def healthy():
        now = manager.ctl.json("status")
        return now["healthy"] and now

    return wait_for("it to be healthy", healthy, explain=lambda: manager.ctl.text("status"))


def test_what_cannot_work_is_refused_at_start_by_name(site, manager):
    echo = site.controller("echo", site.kind("Echo", "echoes"))
    other_kind = site.kind("Other", "others").entry()
    cases = [
        ({"own": []}, {}, {}, r'manager\.yaml:5: a controller takes name, .* not "own"'),
        ({"program": "./lost"}, {}, {}, f"cannot execute {manager.home}/(./)?lost: No such file"),
        ({"program": "true"}, {}, {}, "controller echo: .*/true is no operator"),
        ({"manages": other_kind}, {}, {}, "it manages Other of .* is an operator for Echo of"),
        ({"webhook": {"port": 1}}, {}, {}, "has no admission hook"),
        ({}, {"ECHO_UNREACHABLE": "1"}, {}, "controller echo: .* state Echoed cannot be reached"),
        ({}, {"ECHO_UNDECLARED": "1"}, {}, "state Hearing has a transition to .* not declared"),
        ({}, {}, {"max-pods": 5}, "--max-pods is for a node"),
        ({}, {}, {"kubeconfig": None}, "no credentials: there is no --kubeconfig"),
    ]
    for fields, env, flags, message in cases:
        manager.write({**echo, **fields})
        done = manager.run(manager.command(flags), env)
        assert done.returncode == 1 and re.search(message, done.stderr), (message, done.stderr)
    assert not manager.run_dir.exists() and not manager.state_dir.exists()

    manager.write(echo)
    check = [*manager.command({"kubeconfig": None}), "--check"]
    done = manager.run(check, {"KUBECONFIG": f"/nowhere:{manager.kubeconfig}"})
    assert done.returncode == 0 and f"can run as manager {manager.name}" in done.stdout


def test_it_runs_unprivileged_without_a_node_and_no_signal_loses_anything(site, manager, echoes):
    manager.start(signed(site, echoes, "first"))
    round_trip(echoes, "one", by="first")
    held = echoes.create("held", spec={"hold": True})["metadata"]["uid"]
    echoes.wait_status("held", phase="Holding")
    manager.process("worker", held)
    for process in manager.processes("watcher") + manager.processes("worker", held):
        facts = Path(f"/proc/{process.pid}/status").read_text()
        assert f"Uid:\t{USER}\t{USER}\t" in facts and f"CapEff:\t{0:016}\n" in facts
    assert set(map(role_of, manager.processes())) == {"supervisor", "watcher", "patcher", "worker"}
    assert not site.api.find(f"/api/v1/nodes/{manager.name}")
    assert "another podvisor is using" in manager.run(manager.command()).stderr

    # Each dies with news on its way.
    for role in ("watcher", "patcher", "worker"):
        victim = manager.process(role, held if role == "worker" else "")
        os.kill(victim.pid, signal.SIGSTOP)
        echoes.create(role, spec={"text": role})
        echoes.patch("held", {"spec": {"hold": role != "worker", "text": "let go"}})
        os.kill(victim.pid, signal.SIGKILL)
        echoes.wait_status(role, phase="Echoed")
    echoes.wait_status("held", phase="Echoed", text="let go")

    # SIGHUP reads the file again, but takes no bad one.
    pid = manager.daemon.pid
    manager.write(signed(site, echoes, "never", maxWorkers=0))
    os.kill(pid, signal.SIGHUP)
    manager.wait_log("nothing was changed")
    round_trip(echoes, "two", by="first")
    manager.write(signed(site, echoes, "second"))
    os.kill(pid, signal.SIGHUP)
    echoes.delete("two")
    manager.wait_log("upgraded from")
    round_trip(echoes, "three", by="second")
    echoes.wait_gone("two")
    assert manager.daemon.pid == pid

    for number, code, doomed in ((signal.SIGTERM, 0, "watcher"), (signal.SIGKILL, -9, "patcher")):
        echoes.patch("one", {"spec": {"text": number.name}})
        assert manager.stop(number) == code
        echoes.delete(doomed)
        assert echoes.find(doomed)
        manager.start()
        echoes.wait_status("one", text=number.name)
        echoes.wait_gone(doomed)


def test_kinds_are_waited_for_and_may_go_and_come_back(site, manager):
    maps = site.kind("ConfigMap", "configmaps", "v1")
    site.allow("", "configmaps")
    site.allow(site.group, "*", everywhere=True)
    traces = manager.home / "traces"
    traces.mkdir(mode=0o777)
    os.chown(traces, USER, USER)
    echoes = site.kind("Echo", "echoes")
    owned, watched = site.kind("Owned", "owneds"), site.kind("Watched", "watcheds")
    wrapper = manager.home / "puppet"
    puppet = site.controller("puppet", maps, config={"directory": str(traces)})
    env = "TEST_API_VERSION=v1 TEST_KIND=ConfigMap TEST_PLURAL=configmaps"
    wrapper.write_text(f'#!/bin/sh\n{env} exec {puppet["program"]} "$@"\n')
    wrapper.chmod(0o755)
    echo = site.controller("echo", echoes, owns=[owned.entry()], watches=[watched.entry()])
    manager.start(echo, {**puppet, "program": "./puppet"})

    bystander = maps.create("bystander")["metadata"]["uid"]
    wait_for("the other controller's work", (traces / bystander).exists)
    assert manager.ctl.run("status").returncode == UNHEALTHY
    for kind in (echoes, owned, watched):
        wait_problem(manager, f"controller echo waits: .* not serve {kind.kind} of {site.version}")
        assert not manager.ctl.json("status")["controllers"][0]["objects"]
        site.define(kind.kind, kind.plural, allow=False)
        if kind is echoes:
            echoes.create("early", spec={"text": "early"})
    echoes.wait_status("early", text="early")

    # The server waits for our finalizer. The new definition keeps the status in the object itself.
    definition = f"{DEFINITIONS}/echoes.{site.group}"
    site.api.delete(definition)
    wait_for("the definition to go", lambda: not site.api.find(definition))
    wait_problem(manager, "controller echo waits: .* not serve Echo")
    site.define("Echo", "echoes", allow=False, status=False)
    round_trip(echoes, "late")
    assert [c["state"] for c in wait_healthy(manager)["controllers"]] == ["Running", "Running"]


def test_in_a_cluster_it_follows_its_token_and_names_the_rights_that_it_lacks(site, manager):
    accounts = f"/api/v1/namespaces/{site.namespace}/serviceaccounts"
    site.api.create(accounts, {"metadata": {"name": "operator"}})
    site.subjects.append(
        {"kind": "ServiceAccount", "name": "operator", "namespace": site.namespace}
    )
    echoes = site.define("Echo", "echoes", allow=False)

    def rotate(lifetime):
        request = {"spec": {"expirationSeconds": lifetime}}
        token = site.api.create(f"{accounts}/operator/token", request)["status"]["token"]
        (manager.account / "next").write_text(token)
        (manager.account / "next").rename(manager.account / "token")
        return f"Bearer {token}"

    manager.account.mkdir()
    shutil.copyfile(pki.CA.certificate, manager.account / "ca.crt")
    old, proxy = rotate(600), manager.proxy()
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(proxy.port)}
    manager.start(site.controller("echo", echoes), flags={"kubeconfig": None}, env=env)

    echoes.create("one", spec={"text": "one"})
    wait_problem(manager, "list.*echoes")
    site.allow(site.group, "echoes")
    wait_problem(manager, "patch.*echoes/status")
    site.allow(site.group, "echoes/status")
    echoes.wait_status("one", text="one")
    roles = {manager.process(role).pid for role in ("watcher", "patcher")}

    # No token lasts less than ten minutes, so the proxy lets the old one expire.
    def expire(exchange):
        if exchange.headers["Authorization"] == old:
            exchange.answer(401, status(401, "Unauthorized"))

    new = rotate(1200)
    for verb in ("LIST", "WATCH", "PATCH", "POST"):
        proxy.inject(verb, expire, times=1000)
    proxy.cut()
    round_trip(echoes, "two")
    assert {proxy.seen(v)[-1].headers["Authorization"] for v in ("WATCH", "PATCH")} == {new}
    assert roles == {manager.process(role).pid for role in ("watcher", "patcher")}
    kept = [*trees.texts(manager.run_dir, "**/*"), manager.log()]
    assert not any(token.split()[1] in text for token in (old, new) for text in kept)


def test_only_the_leader_has_workers_and_another_takes_over(site, echoes):
    site.allow("coordination.k8s.io", "leases", verbs=["get", "create", "update"])
    leases = site.kind("Lease", "leases", "coordination.k8s.io/v1")
    first, second = site.manager(), site.manager()
    link = first.relay()
    brief = {"leaseDuration": "3s", "renewDeadline": "2s", "retryPeriod": "200ms"}
    first.start(signed(site, echoes, "first"), leaderElection=brief)
    round_trip(echoes, "one", by="first")
    held = echoes.create("held", spec={"hold": True})["metadata"]["uid"]
    echoes.wait_status("held", phase="Holding")

    # Its term is so long that only by resigning can it hand over within this test.
    lasting = {**brief, "leaseDuration": "1h", "renewDeadline": "30m"}
    second.start(signed(site, echoes, "second"), leaderElection=lasting)
    second.wait_log("standing by")
    standby, leader = wait_healthy(second), first.ctl.json("status")
    assert (standby["leading"], leader["leading"]) == (False, True)
    assert standby["election"]["holder"] == leader["election"]["identity"]
    assert standby["controllers"][0]["state"] == "Standby" and not second.ctl.json("ps")

    link.fall_silent()
    second.process("worker", held)
    assert not first.processes("worker") and "all workers have been killed" in first.log()
    round_trip(echoes, "two", by="second")
    link.start()
    first.wait_log("standing by")

    # Neither a new patcher nor a reload gives the Lease away.
    transitions = leases.get(site.name)["spec"]["leaseTransitions"]
    second.ctl.text("restart", "patcher")
    second.ctl.text("upgrade")
    round_trip(echoes, "three", by="second")
    assert leases.get(site.name)["spec"]["leaseTransitions"] == transitions

    assert second.stop() == 0
    first.process("worker", held)
    round_trip(echoes, "four", by="first")


def test_podvisorctl_shows_and_restarts_workers(site, manager, echoes):
    for number in range(PAGE):
        echoes.create(f"many-{number:03}", spec={"text": "x"})
    manager.start(signed(site, echoes, "me", maxWorkers=4))
    held = echoes.create("held", spec={"hold": True})["metadata"]["uid"]
    ctl, name = manager.ctl, f"echo/{site.namespace}/held"

    def summary():
        return ctl.json("status")["controllers"][0]

    at_rest = {"byState": {"Echoed": PAGE, "Hearing": 1}, "liveWorkers": 1, "queuedWorkers": 0}
    wait_for("all to rest", lambda: at_rest.items() <= summary().items(), 200, summary)
    worker = manager.process("worker", held)
    rows = ctl.json("ps")
    assert [row["name"] for row in rows] == sorted(o["metadata"]["name"] for o in echoes.all())
    assert (rows[0]["workerPid"], rows[0]["rest"]) == (worker.pid, None)
    assert (rows[1]["workerPid"], rows[1]["rest"]) == (None, "Completed")
    lines = [line.split() for line in ctl.text("ps").splitlines()]
    assert (lines[0][0], lines[1][:2], len(lines)) == ("OBJECT", [name, "Hearing"], PAGE + 2)
    assert re.search(r"^echo +Echo +Running +1/4 +0 +251: ", ctl.text("status"), re.M)
    assert re.search(f"controller echo .*\n +└─ {name} +Running +{worker.pid} ", ctl.text("tree"))

    for word in (name, f"{site.namespace}/held", "held", held):
        assert ctl.json("inspect", word)["uid"] == held
    assert f"Echo of {site.version}\n" in ctl.text("inspect", "held")
    restart = ctl.json("restart", "held")
    assert (restart["target"], restart["previousPid"]) == (name, worker.pid)
    assert restart["pid"] == manager.process("worker", held).pid != worker.pid
    assert f"{name}  echo {worker.pid}  Running -> Stopping" in ctl.text("events", name)

    def runs():
        entries = ctl.json("inspect", "many-000")["transitions"]
        return [e["to"] for e in entries if e["kind"] == "object"]

    ctl.text("restart", "many-000")
    wait_for("another run", lambda: runs() == ["Hearing", "Echoed"] * 2, explain=runs)

    assert f"belongs to uid {USER}" in ctl.run("logs", "held").stderr
    for words, code, text in (
        ("tree", 0, name),
        ("inspect nobody", 4, 'this manager has no object "nobody"'),
        ("logs held", 2, "has no containers"),
        ("image ls", 2, "has no images"),
        ("-m nobody ps", 3, 'no manager "nobody"'),
    ):
        own = manager.as_user("podvisorctl", "--timeout=60s", "-m", manager.name, *words.split())
        done = manager.run(own)
        assert done.returncode == code and text in done.stdout + done.stderr, done
    assert complete(f"--run-dir={manager.run_dir} inspect {name[:-1]}", ctl.program) == [name]
