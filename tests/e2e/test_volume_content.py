"""configMap, secret, downwardAPI and projected volumes: what they hold, and how it changes."""

import base64
import itertools
import threading

from demo.wait import wait_for
from harness.machine import TOKEN
from harness.pods import IDLE, container, until_released
from harness.proxy import status
from harness.sources import Source, create


def on_node(pod, kind, name):
    return pod.agent.root_dir / "pods" / pod.uid / "volumes" / f"kubernetes.io~{kind}" / name


def test_volumes_follow_their_objects(api, pods):
    binary = base64.b64encode(b"\0\xff").decode()
    path = create(api, pods, "configmaps", "map", data={"a": "old\n"}, binaryData={"b": binary})
    create(api, pods, "secrets", "secret", stringData={"key": "secret\n", "other": ""})
    items = [{"key": "key", "path": "deep/key", "mode": 0o400}]
    labels = {"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}
    volumes = [
        {"name": "c", "configMap": {"name": "map"}},
        {"name": "s", "secret": {"secretName": "secret", "items": items}},
        {"name": "d", "downwardAPI": {"items": [labels]}},
        {"name": "unused", "secret": {"secretName": "absent"}},
    ]
    script = """
        cat /c/a /s/deep/key; xxd -p /c/b; ls /s; stat -Lc %a /s/deep/key; stat -fc %T /s
        until grep new /c/a; do sleep 0.1; done; until grep tier /d/labels; do sleep 0.1; done
    """
    main = container(script, volumeMounts=[{"name": n, "mountPath": f"/{n}"} for n in "csd"])
    pod = pods.create("job", main, volumes=volumes, restartPolicy="Never")
    assert pod.wait_log("tmpfs").split() == ["old", "secret", "00ff", "deep", "400", "tmpfs"]

    api.patch(path, {"data": {"a": "new\n"}})
    pod.wait_log("new")
    pod.patch({"metadata": {"labels": {"tier": "edge"}}})
    pod.wait_log('tier="edge"')


def test_pod_waits_for_a_secret_but_not_for_what_is_optional(api, pods):
    late, extra = Source(api, pods, "secret", "late"), Source(api, pods, "configMap", "extra")
    items = [{"key": "WORD", "path": "word"}, {"key": "absent", "path": "absent"}]
    sources = [{"secret": {"name": "late", "items": items, "optional": True}}]
    some = {"name": "some", "projected": {"sources": sources, "defaultMode": 0o500}}
    mounts = [late.mount, extra.mount, {"name": "some", "mountPath": "/some"}]
    script = "echo /late/* /extra/* /some/* `stat -Lc %a /some/word`"
    script += f"; until cat /extra/WORD 2>/dev/null; do sleep 0.1; done; echo; {IDLE}"
    volumes = [late.volume(), extra.volume(optional=True), some]
    pod = pods.create("web", container(script, volumeMounts=mounts), volumes=volumes)

    message = pod.wait_event("FailedMount", "not found")["message"]
    assert message == 'MountVolume.SetUp failed for volume "late": secret "late" not found'
    pod.wait_waiting("ContainerCreating")

    late.put("secret")
    assert pod.wait_log("\n") == "/late/WORD /extra/* /some/word 500\n"
    extra.put("filled")
    pod.wait_log("filled")


def test_volumes_have_a_size_limit(api, pods):
    Source(api, pods, "configMap", "big").put("x" * 1_000_000)
    items = [{"key": "WORD", "path": f"copy-{number}"} for number in range(40)]
    main = container(volumeMounts=[{"name": "big", "mountPath": "/big"}])
    volumes = [{"name": "big", "configMap": {"name": "big", "items": items}}]
    pod = pods.create("web", main, volumes=volumes)
    pod.wait_event("FailedMount", f"more than the limit of {32 << 20} bytes")
    pod.wait_waiting("ContainerCreating")


def test_pods_share_one_watch_and_get_each_update_whole(api, pods, proxied):
    path = create(api, pods, "configmaps", "map", data={"a": "1", "b": "1"})
    proxied.start()
    fields = {"volumeMounts": [{"name": "map", "mountPath": "/map"}]}
    volumes = [{"name": "map", "configMap": {"name": "map"}}]
    users = [proxied.create(name, fields=fields, volumes=volumes) for name in ("one", "two")]
    for pod in users:
        pod.wait_ready()
    roots = [on_node(pod, "configmap", "map") for pod in users]
    before = [(root / "..data").readlink() for root in roots]

    api.patch(path, {"data": {"a": "2", "b": None, "c": "2"}})

    for root, old in zip(roots, before):
        wait_for("the switch", lambda: (root / "..data").readlink() != old)
        new = {file.name: file.read_text() for file in (root / "..data").iterdir()}
        assert new == {"a": "2", "c": "2"}
        wait_for("the old files to go", lambda: not (root / old).exists())
    assert len(proxied.link.seen("WATCH", "/configmaps")) == 1


def test_token_is_renewed_after_failures_and_while_the_pod_terminates(api, pods, proxied):
    serial, failing = itertools.count(), threading.Event()

    def issue(exchange):
        """The real server issues no token for less than ten minutes."""
        if failing.is_set():
            exchange.answer(500, status(500, "InternalError"))
        else:
            token = {"token": f"brief-{next(serial)}"}
            exchange.answer(201, {"spec": {"expirationSeconds": 1}, "status": token})

    fault = proxied.link.inject("POST", issue, times=1000, path_part="/token")
    proxied.start()
    copy = f"while :; do cp {TOKEN} /shared/new; mv /shared/new /shared/token; sleep 0.1; done"
    main = container(f"trap 'echo stopping' TERM; {copy} & echo up; {until_released('go')}")
    pod = pods.create("web", main, nodeName=proxied.node, terminationGracePeriodSeconds=300)
    pod.wait_log("up")
    pod.delete()
    pod.wait_log("stopping")

    def token():
        return "".join(pods.shared_lines("token"))

    newest = next(serial)
    wait_for("a renewal", lambda: token() and int(token().removeprefix("brief-")) > newest)
    failing.set()
    wait_for("failures", lambda: [x.code for x in proxied.link.seen("POST")].count(500) > 2)
    assert token().startswith("brief-")

    fault.times = 0
    wait_for("a real token", lambda: not token().startswith("brief-"))
    review = api.create("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token()}})
    assert review["status"]["user"]["extra"]["authentication.kubernetes.io/pod-uid"] == [pod.uid]
    pods.release("go")
