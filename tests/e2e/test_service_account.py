"""The projected volume that the API server adds to nearly every pod."""

from demo import pki
from demo.api import Api
from harness import leftovers, trees
from harness.pods import IDLE, container

MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def review(api, token):
    path = "/apis/authentication.k8s.io/v1/tokenreviews"
    return api.create(path, {"spec": {"token": token}})["status"]


def token_of(pods, **spec):
    pod = pods.create("web", container(f"cat {MOUNT}/token; echo; {IDLE}"), **spec)
    return pod, pod.wait_log("\n").strip()


def test_volume_names_the_namespace_and_the_authority(pods):
    seen = pods.output(f"cd {MOUNT}; echo *; cat namespace; echo; cat ca.crt")
    assert seen == f"ca.crt namespace token\n{pods.namespace}\n{pki.CA.certificate.read_text()}"


def test_volume_is_a_read_only_tmpfs_of_links_into_one_directory(pods):
    script = f"cd {MOUNT}; stat -fc %T .; readlink token; stat -Lc %a token; touch x 2>&1; true"
    kind, link, mode, refusal = pods.output(script).splitlines()
    assert (kind, link, mode) == ("tmpfs", "..data/token", "644")
    assert "Read-only file system" in refusal


def test_token_is_valid_and_bound_to_the_pod(api, pods):
    api.create(
        f"/api/v1/namespaces/{pods.namespace}/serviceaccounts", {"metadata": {"name": "bot"}}
    )
    pod, token = token_of(pods, serviceAccountName="bot")

    user = review(api, token)["user"]
    assert user["username"] == f"system:serviceaccount:{pods.namespace}:bot"
    assert user["extra"]["authentication.kubernetes.io/pod-uid"] == [pod.uid]
    assert "v1" in Api(token).get("/api")["versions"]


def test_token_is_kept_off_the_disk_and_out_of_the_log(pods, agent):
    pod, token = token_of(pods)

    roots = [path for path in leftovers.files(agent, pod.uid) if path.is_relative_to("/var/lib")]
    holders = [
        path
        for root in roots
        for path in (root, *trees.matching(root, "**/*"))
        if path.is_file() and token.encode() in path.read_bytes()
    ]
    disk = agent.root_dir.stat().st_dev
    assert holders and [path for path in holders if path.stat().st_dev == disk] == []
    assert token not in agent.log()


def test_unprivileged_container_can_read_its_token(api, pods):
    _, token = token_of(pods, securityContext={"runAsUser": 1234})
    assert review(api, token)["authenticated"]


def test_pod_can_do_without(pods):
    script = f"test -e {MOUNT} || echo absent"
    assert pods.output(script, automountServiceAccountToken=False) == "absent\n"
