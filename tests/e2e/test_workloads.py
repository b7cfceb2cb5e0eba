"""Pods that the real controllers make and the real scheduler places."""

import pytest

from demo.wait import wait_for
from harness.pod import state
from harness.pods import IDLE, container


def template(pods, script, **spec):
    pod = pods.manifest("", container(script), nodeName=None, **spec)
    return {"metadata": {"labels": {"app": "test"}}, "spec": pod["spec"]}


def run_job(api, pods, script, **settings):
    """Returns the Job's status once it is Complete or Failed."""
    path = f"/apis/batch/v1/namespaces/{pods.namespace}/jobs"
    spec = {"template": template(pods, script, restartPolicy="Never"), **settings}
    api.create(path, {"metadata": {"name": "job"}, "spec": spec})

    def verdict():
        status = api.get(f"{path}/job")["status"]
        kinds = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
        return kinds & {"Complete", "Failed"} and status

    return wait_for("the Job to end", verdict, explain=lambda: pods.kubectl("describe", "pods"))


@pytest.mark.layouts
def test_deployment_is_rolled_out_updated_and_removed(api, pods):
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": {"app": "test"}},
        "template": template(pods, f"echo colour=$COLOUR; {IDLE}", terminationGracePeriodSeconds=2),
    }
    path = f"/apis/apps/v1/namespaces/{pods.namespace}/deployments"
    api.create(path, {"metadata": {"name": "web"}, "spec": spec})
    pods.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
    old = pods.all()
    assert [pod.wait_log("\n") for pod in old] == ["colour=\n"] * 2

    pods.kubectl("set", "env", "deployment/web", "COLOUR=green")
    pods.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
    for pod in old:
        pod.wait_gone()
    assert [pod.wait_log("\n") for pod in pods.all()] == ["colour=green\n"] * 2

    pods.kubectl("delete", "deployment/web", "--cascade=foreground", "--timeout=90s")
    assert pods.all() == []


def test_job_runs_each_of_its_pods_once(api, pods):
    status = run_job(api, pods, "hostname >>/shared/runs", completions=3, parallelism=2)

    assert (status["succeeded"], status.get("failed")) == (3, None)
    assert sorted(pods.shared_lines("runs")) == sorted(pod.name for pod in pods.all())


def test_job_sees_the_failure_of_its_pod(api, pods):
    status = run_job(api, pods, "exit 6", backoffLimit=0)

    assert (status.get("succeeded"), status["failed"]) == (None, 1)
    assert [state(pod.get(), "terminated")["exitCode"] for pod in pods.all()] == [6]
