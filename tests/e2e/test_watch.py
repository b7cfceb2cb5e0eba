"""The watcher and the REST client, against the real API server and through faults."""

import json
import subprocess

import pytest

from demo import pki
from demo.wait import wait_for
from harness.proxy import status
from harness.rig import Rig, Subscription, path, program, uid


@pytest.fixture
def rig(api):
    made = Rig(api)
    yield made
    made.close()


def open_watch(rig, number=1):
    """Waits until that many watches have been answered, and returns the last of them."""

    def answered():
        return [watch for watch in rig.proxy.seen("WATCH") if watch.code][number - 1 :]

    return wait_for(f"watch number {number}", answered, explain=lambda: rig.log("watcher"))[0]


def watching(rig, *pods, **settings):
    rig.start("watcher", **settings)
    feed = rig.subscribe()
    feed.wait_synced()
    feed.wait_exactly(*pods)
    return feed


def version(line):
    return json.loads(line)["object"]["metadata"]["resourceVersion"]


def test_objects_are_listed_and_then_followed(rig, api):
    old = rig.create_pod("old")
    feed = watching(rig, old)
    new = rig.create_pod("new")
    feed.wait_exactly(old, new)
    for pod in old, new:
        del pod["metadata"]["managedFields"]
        assert json.loads(feed.texts()[uid(pod)]) == pod

    api.patch(path(old), {"metadata": {"labels": {"mood": "changed"}}})
    wait_for("the label", lambda: "changed" in feed.texts()[uid(old)])
    rig.remove_pod(old)
    feed.wait_exactly(new)
    (listing,) = rig.proxy.seen("LIST")
    assert listing.headers["User-Agent"].startswith("podvisor/")


def test_subscribers_share_one_watch_which_lingers_and_then_ends(rig):
    pod = rig.create_pod("pod")
    first = watching(rig, pod)
    watch = open_watch(rig)
    first.peer.close()
    for _ in range(3):
        later = rig.subscribe()
        later.wait_synced()
        assert set(later.texts()) == {uid(pod)}
        later.peer.send("SUBSCRIBE", later.id)
    assert len(rig.proxy.exchanges) == 2
    wait_for("the watch to be closed", watch.connection.client_has_left)


def test_a_token_file_is_read_again_when_the_token_is_rejected(rig, api):
    account = f"{rig.namespace_path}/serviceaccounts/default"
    token = api.create(f"{account}/token", {"spec": {}})["status"]["token"]
    api.create(
        f"/apis/rbac.authorization.k8s.io/v1/namespaces/{rig.name}/rolebindings",
        {
            "metadata": {"name": "reader"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "default"}],
        },
    )
    pod = rig.create_pod("pod")
    (rig.run_dir / "token").write_text("expired-secret\n")
    rig.write_kubeconfig({"tokenFile": "token"})
    rig.start("watcher", log_level=3)
    feed = rig.subscribe(f"{rig.namespace_path}/pods")
    assert "Unauthorized" in feed.wait_error()

    (rig.run_dir / "token").write_text(f"{token}\n")
    feed.wait_exactly(pod)
    assert "expired-secret" not in rig.log("watcher") and token not in rig.log("watcher")


def test_the_server_must_prove_the_name_that_is_asked_for(rig):
    pod = rig.create_pod("pod")
    stranger = pki.create_authority(pki.KeyPair.named(f"{rig.name}-stranger"))
    for cluster in {"certificate_authority": stranger.certificate}, {"tls_server_name": "no.test"}:
        rig.write_kubeconfig(**cluster)
        rig.start("watcher")
        assert "certificate" in rig.subscribe().wait_error()
        assert rig.daemons["watcher"].stop() == 0
    assert not rig.proxy.exchanges

    for cluster in (
        {"tls_server_name": "kubernetes.default.svc"},
        {"insecure_skip_tls_verify": True, "certificate_authority": None},
    ):
        rig.write_kubeconfig(**cluster)
        watching(rig, pod)
        assert rig.daemons["watcher"].stop() == 0
    assert {x.headers["Host"] for x in rig.proxy.exchanges} == {f"127.0.0.1:{rig.proxy.port}"}


def test_proxy_url_is_used_and_its_password_is_not_logged(rig):
    rig.write_kubeconfig(proxy_url=f"http://user:hunter2@127.0.0.1:{rig.relay.port}")
    rig.start("watcher", log_level=3)
    assert f"port {rig.relay.port}" in rig.subscribe().wait_error()
    assert not rig.proxy.connections and "hunter2" not in rig.log("watcher")


def test_check_reports_a_broken_kubeconfig_in_one_line(rig):
    def check():
        argv = [program("watcher"), f"--check={rig.kubeconfig}"]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout + done.stderr

    assert check() == (0, "")
    rig.write_kubeconfig({"token": "secret\r\nX-Injected: 1"})
    code, output = check()
    assert (code, output.count("\n")) == (1, 1)
    assert str(rig.kubeconfig) in output and "secret" not in output
    assert not rig.proxy.connections


def test_a_refusal_is_reported_and_a_redirect_is_not_followed(rig):
    elsewhere = {"Location": f"{rig.proxy.url}/elsewhere"}
    rig.proxy.inject("LIST", lambda x: x.answer(307, b"", elsewhere))
    rig.start("watcher")
    feed = rig.subscribe("/api/v1/secrets")
    wait_for("the server's reason", lambda: "secrets is forbidden" in feed.wait_error())
    wait_for("a warning", lambda: "secrets is forbidden" in rig.log("watcher"))
    assert not rig.proxy.seen("LIST", "elsewhere") and not feed.peer.all("SYNCED")
    assert "not a valid" in rig.subscribe("/api/v1/pods HTTP/1.1\r\nX: y").wait_error()


def small_pages(exchange):
    exchange.query["limit"] = "2"


def test_a_list_is_paged(rig):
    pods = [rig.create_pod(f"pod-{n}") for n in range(5)]
    rig.proxy.inject("LIST", small_pages, times=1000)
    rig.start("watcher")
    feed = rig.subscribe()
    feed.wait_synced()
    assert set(feed.texts()) == {uid(pod) for pod in pods}
    first, *rest = rig.proxy.seen("LIST")
    assert "continue" not in first.query and len(rest) >= 2
    assert all("continue" in x.query and "resourceVersion" not in x.query for x in rest)


def test_an_unfinished_list_deletes_nothing(rig):
    pods = [rig.create_pod(f"pod-{n}") for n in range(5)]
    feed = watching(rig, *pods)
    open_watch(rig)
    expired = status(410, "Expired", metadata={"continue": "inconsistent"})
    rig.proxy.inject("WATCH", lambda x: x.answer(410, expired))
    rig.proxy.inject("LIST", small_pages)
    rig.proxy.inject("LIST", lambda x: x.answer(410, expired))
    half = b'{"kind":"PodList","metadata":{"resourceVersion":"1"},"items":['
    rig.proxy.inject("LIST", lambda x: x.answer(200, half))
    rig.proxy.inject("LIST", lambda x: x.answer(200, {"metadata": {"resourceVersion": "1"}}))
    rig.proxy.cut()

    open_watch(rig, 3)
    late = rig.create_pod("late")
    feed.wait_exactly(*pods, late)
    assert len(feed.news()) == 6
    assert ["continue" in x.query for x in rig.proxy.seen("LIST")[1:]] == [0, 1, 0, 0, 0]


def test_a_watch_resumes_from_its_last_bookmark(rig):
    feed = watching(rig, watch_silence_ms=6000)
    rig.create_pod("elsewhere", node=f"{rig.name}-other")

    def bookmarked():
        watches = rig.proxy.seen("WATCH")
        for ended, following in zip(watches, watches[1:]):
            if ended.lines and version(ended.lines[-1]) != ended.query["resourceVersion"]:
                return ended, following

    ended, following = wait_for("a watch that ends after a bookmark", bookmarked)
    assert json.loads(ended.lines[-1])["type"] == "BOOKMARK"
    assert following.query["resourceVersion"] == version(ended.lines[-1])
    assert following.query["timeoutSeconds"] == "4"
    assert len(rig.proxy.seen("LIST")) == 1 and not feed.news()


@pytest.mark.parametrize("ending", ["cut", "clean"])
def test_half_a_line_is_dropped_and_the_watch_resumes(rig, ending):
    feed = watching(rig)
    watch = open_watch(rig)
    first = rig.create_pod("first")
    feed.wait_exactly(first)

    def send_half(line):
        watch.write(line[:-10])
        if ending == "clean":
            watch.end()
        watch.connection.cut()

    watch.on_line = send_half
    second = rig.create_pod("second")
    feed.wait_exactly(first, second)
    assert [json.loads(text)["metadata"]["name"] for _, text in feed.news()] == ["first", "second"]
    assert open_watch(rig, 2).query["resourceVersion"] == version(watch.lines[-2])
    assert len(rig.proxy.seen("LIST")) == 1


def test_a_garbled_line_is_not_delivered_and_its_news_is_not_lost(rig):
    feed = watching(rig)
    watch = open_watch(rig)
    watch.on_line = lambda line: watch.write(line[:-10] + b"\n")
    pod = rig.create_pod("pod")
    feed.wait_exactly(pod)
    assert [json.loads(text)["kind"] for _, text in feed.news()] == ["Pod"]


TOO_LARGE = status(504, "Timeout", details={"causes": [{"reason": "ResourceVersionTooLarge"}]})
LOST_VERSIONS = {
    "http-410": (410, status(410, "Gone")),
    "event-410": (200, {"type": "ERROR", "object": status(410, "Expired")}),
    "too-large": (504, TOO_LARGE),
}


@pytest.mark.parametrize("form", LOST_VERSIONS)
def test_a_relist_finds_what_vanished_and_what_took_its_name(rig, form):
    kept, vanished, replaced = (rig.create_pod(name) for name in ("kept", "vanished", "a-name"))
    feed = watching(rig, kept, vanished, replaced)
    open_watch(rig).on_line = lambda line: None
    rig.remove_pod(vanished)
    rig.remove_pod(replaced)
    namesake = rig.create_pod("a-name")
    rig.proxy.inject("WATCH", lambda x: x.answer(*LOST_VERSIONS[form]))
    rig.proxy.cut()

    feed.wait_exactly(kept, namesake)
    *gone, added = feed.news()[3:]
    assert sorted(gone) == sorted([(uid(vanished), ""), (uid(replaced), "")])
    assert added[0] == uid(namesake) and len(feed.peer.all("SYNCED")) == 1


def test_retry_after_is_honoured_without_a_relist(rig):
    busy = status(429, "TooManyRequests")
    rig.proxy.inject("WATCH", lambda x: x.answer(429, busy, {"Retry-After": 2}))
    watching(rig)
    assert open_watch(rig, 2).arrived - open_watch(rig, 1).arrived >= 2
    assert len(rig.proxy.seen("LIST")) == 1


def test_odd_objects_stop_no_others(rig):
    def item(name, data):
        return b'{"metadata":{"uid":"%s","resourceVersion":"1"},"data":%s}' % (name, data)

    deep, huge = b"[" * 100_000 + b"]" * 100_000, b'"%s"' % (b"x" * (17 << 20))
    items = [item(b"deep", deep), item(b"huge", huge), b"{}", b"7", item(b"plain", b"1")]
    head = b'{"kind":"ThingList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":['
    events = [item(b"plain", huge), b"{}", item(b"late", b"2")]

    def send_events(exchange):
        exchange.begin(200)
        for event in events:
            exchange.write(b'{"type":"MODIFIED","object":%s}\n' % event)

    rig.proxy.inject("LIST", lambda x: x.answer(200, head + b",".join(items) + b"]}"))
    rig.proxy.inject("WATCH", send_events)
    rig.start("watcher")
    feed = rig.subscribe("/api/v1/things")
    wait_for("the last event", lambda: "late" in feed.texts())
    assert [key for key, _ in feed.news()] == ["deep", "huge", "plain", "late"]
    assert feed.texts()["huge"] == "null" and json.loads(feed.texts()["plain"])["data"] == 1
    assert "huge is too large" in rig.log("watcher")


def test_a_stalled_http1_watch_is_replaced(rig):
    feed = watching(rig, watch_silence_ms=3000)
    open_watch(rig)
    rig.proxy.stall()
    feed.wait_exactly(rig.create_pod("pod"))
    assert len(rig.proxy.seen("LIST")) == 1 and "gone silent" in rig.log("watcher")


def test_http2_watches_share_connections_and_survive_their_stall(rig, api):
    maps = f"{rig.namespace_path}/configmaps"
    rig.relay.start()
    rig.write_kubeconfig(pki.ADMIN, server=rig.relay.url)
    rig.start("watcher", watch_silence_ms=6000)
    peer = rig.dial("watcher")
    feeds = [Subscription(peer, f"{maps}?labelSelector=x,y!%3D{n}") for n in range(120)]
    wait_for("every list", lambda: len(peer.all("SYNCED")) == len(feeds))

    def reaches_all(name):
        created = api.create(maps, {"metadata": {"name": name, "labels": {"x": "1"}}})
        wait_for(name, lambda: all(uid(created) in feed.texts() for feed in feeds))

    reaches_all("before")
    assert len(rig.relay.connections) == 2
    rig.relay.stall()
    reaches_all("after")
    assert len(rig.relay.connections) > 2 and rig.log("watcher").count("gone silent") == 1


def test_a_quiet_http2_connection_is_probed_and_kept(rig):
    rig.relay.start()
    rig.write_kubeconfig(server=rig.relay.url)
    feed = watching(rig, watch_silence_ms=4500)
    (connection,) = rig.relay.connections
    wait_for("two probes", lambda: connection.wakings >= 2)
    feed.wait_exactly(rig.create_pod("pod"))
    assert rig.relay.connections == [connection] and not rig.log("watcher")


def test_an_unreachable_server_is_logged_once_and_waited_for(rig):
    pod = rig.create_pod("pod")
    rig.write_kubeconfig(server=rig.relay.url)
    rig.start("watcher")
    feeds = [rig.subscribe(), rig.subscribe("/api/v1/services")]
    for feed in feeds:
        assert "connect" in feed.wait_error()
    rig.relay.start()
    for feed in feeds:
        feed.wait_synced()
    assert set(feeds[0].texts()) == {uid(pod)}
    assert rig.daemons["watcher"].stop() == 0
    outage, recovery = rig.log("watcher").splitlines()
    assert "cannot reach the API server" in outage and "answers again" in recovery
