"""examples/operators/ as docs/operators.md runs it, with no rights but those of its rbac.yaml."""

import contextlib
import os
import random
import re
import shutil
import signal
import time
from datetime import datetime, timezone

import pytest
from demo import api as api_module
from demo import pki
from demo.tools import REPOSITORY, run
from demo.wait import wait_for
from harness.manager import USER, Kind

EXAMPLES = REPOSITORY / "examples/operators"
VERSION = "podvisor.example/v1"
TOKEN_KUBECONFIG = """\
current-context: examples
contexts: [{{name: examples, context: {{cluster: demo, user: examples}}}}]
clusters: [{{name: demo, cluster: {{server: "{server}", certificate-authority: ca.crt}}}}]
users: [{{name: examples, user: {{token: {token}}}}}]
"""


def kubectl(*arguments):
    return run("kubectl", "--namespace=examples", *arguments)


@pytest.fixture
def examples(manager):
    """The manager, with the example's file and its service account."""
    kubectl("apply", f"-f={EXAMPLES}/definitions.yaml", f"-f={EXAMPLES}/rbac.yaml")
    kubectl("wait", "--for=condition=Established", f"-f={EXAMPLES}/definitions.yaml")
    for name in ("banner", "rota"):
        shutil.copy(manager.program.parent.parent / "operators" / name, manager.home)
    (manager.home / "banners").mkdir()
    os.chown(manager.home / "banners", USER, USER)
    text = (EXAMPLES / "manager.yaml").read_text()
    manager.file.write_text(text.replace("/tmp/banners", f"{manager.home}/banners"))
    shutil.copy(pki.CA.certificate, manager.home / "ca.crt")
    token = kubectl("create", "token", "examples").strip()
    manager.kubeconfig.write_text(TOKEN_KUBECONFIG.format(server=api_module.URL, token=token))
    yield manager
    hooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
    for name in kubectl("get", hooks, "--output=name").split():
        if "examples" in name:
            kubectl("delete", name)


def churn(manager, rotas, maps, banners):
    """Changes Rotas and spoils their children, while processes die. Returns who is on duty."""
    draw, on_duty = random.Random(1), {}
    for step in range(120):
        name, spec = f"r{draw.randrange(8)}", {"members": [f"m{step}"], "announce": True}
        if name not in on_duty:
            on_duty[name] = rotas.create(name, spec=spec)["spec"]["members"][0]
        elif draw.random() < 0.4:
            on_duty[name] = rotas.patch(name, {"spec": spec})["spec"]["members"][0]
        elif draw.random() < 0.3:
            rotas.delete(name)
            del on_duty[name]
        else:
            draw.choice([maps, banners]).delete(name)
        role = {40: "watcher", 80: "patcher"}.get(step, "worker")
        for victim in manager.processes(role)[:1] if step % 4 == 0 else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim.pid, signal.SIGKILL)
    return on_duty


def test_the_examples_do_what_the_guide_says(api, examples):
    banners = Kind(api, VERSION, "Banner", "banners", "examples")
    rotas = Kind(api, VERSION, "Rota", "rotas", "examples")
    maps = Kind(api, "v1", "ConfigMap", "configmaps", "examples")

    def wait_shown(*texts):
        def shown():
            with contextlib.suppress(FileNotFoundError):
                return sorted(file.read_text() for file in (examples.home / "banners").iterdir())

        # The garbage collector looks for new kinds only twice a minute.
        wait_for(f"{texts}", lambda: shown() == sorted(f"{t}\n" for t in texts), 150, shown)

    def is_denied():
        twice = {"apiVersion": VERSION, "kind": "Rota", "metadata": {"name": "twice"}}
        try:
            api.create(f"{rotas.path()}?dryRun=All", {**twice, "spec": {"members": ["a", "a"]}})
        except api_module.ApiError as error:
            return r"spec.members has \"a\" twice" in str(error)

    examples.start()
    helper = [examples.program.with_name("podvisor-webhook"), f"--manifests={examples.file}"]
    manifests = run(*helper, "--url=https://127.0.0.1")
    run("kubectl", "apply", "-f=-", stdin=manifests)
    wait_for("the webhook to judge", is_denied, explain=examples.log)

    kubectl("apply", f"-f={EXAMPLES}/samples.yaml")
    kubectl("wait", "--for=condition=Ready", "--timeout=120s", f"-f={EXAMPLES}/samples.yaml")
    wait_shown("Welcome aboard.", "pager: storage is on duty")
    assert rotas.get("pager")["spec"]["shiftSeconds"] == 7 * 24 * 3600

    # Children are repaired, and follow the spec.
    maps.patch("pager", {"data": {"onDuty": "nobody"}})
    maps.wait("pager", "its repair", lambda o: o["data"]["onDuty"] == "storage")
    rotas.patch("pager", {"spec": {"announce": False, "shiftSeconds": 1}})
    wait_shown("Welcome aboard.")
    for member in ("network", "platform"):
        maps.wait("pager", f"a shift of {member}", lambda o: o["data"]["onDuty"] == member)

    soon = datetime.fromtimestamp(int(time.time()) + 2, timezone.utc).isoformat()
    banners.create("brief", spec={"text": "Brief.", "until": soon})
    banners.create("odd", spec={"text": "Odd.", "until": "teatime"})
    banners.wait_status("odd", phase="Failed", message='spec.until: "teatime" is not a time')
    banners.wait_status("brief", phase="Expired")
    rotas.delete("pager")
    wait_shown("Welcome aboard.")

    on_duty = churn(examples, rotas, maps, banners)
    for name, member in on_duty.items():
        rotas.wait_status(name, onDuty=member)
        maps.wait(name, member, lambda o: o["data"]["onDuty"] == member)
    wait_shown("Welcome aboard.", *(f"{name}: {who} is on duty" for name, who in on_duty.items()))

    kubectl("delete", "rotas.podvisor.example,banners.podvisor.example", "--all")
    wait_shown()
    assert "forbidden" not in examples.log().lower()


def test_the_guide_quotes_the_example_as_it_is():
    source = (EXAMPLES / "banner.c").read_text()
    quotes = re.findall(r"```c\n(.*?)```", (REPOSITORY / "docs/operators.md").read_text(), re.S)
    assert quotes and [quote for quote in quotes if quote not in source] == []
    assert len(source.splitlines()) < 100
