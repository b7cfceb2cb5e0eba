"""What the other tests rely on, where that needs a cluster."""

from demo.wait import wait_for


def test_a_watch_that_the_server_ends_misses_and_repeats_nothing(api, pods):
    path = f"/api/v1/namespaces/{pods.namespace}/secrets"
    with api.watch(f"{path}?timeoutSeconds=1") as watch:
        first = watch._connection
        api.create(path, {"metadata": {"name": "before"}})
        wait_for("the server to end it", lambda: watch._connection is not first)
        api.create(path, {"metadata": {"name": "after"}})
        wait_for("the second", lambda: watch.versions("after"))
    assert [event["object"]["metadata"]["name"] for event in watch.events] == ["before", "after"]
