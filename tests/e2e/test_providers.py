"""A RuntimeClass chooses a pod's provider, which may be someone else's shared object."""

import json
import shutil
import subprocess

import pytest

from demo import registry, tools
from demo.api import condition
from demo.wait import wait_for
from harness.disturb import assert_undisturbed, replace, wait_for_a_status
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released

CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
EXAMPLE = tools.REPOSITORY / "examples/provider"
SLOTS = "podvisor.example/slots"
OCI_HANDLERS = ["", "oci", "crun", "runc"]


@pytest.fixture
def new_class(api, pods):
    """Makes a RuntimeClass for a handler, and returns its name."""
    made = []

    def make(handler, name=None):
        made.append(name or f"{pods.namespace}-{handler}")
        api.create(CLASSES, {"metadata": {"name": made[-1]}, "handler": handler})
        return made[-1]

    yield make
    for name in made:
        api.delete(f"{CLASSES}/{name}")


def build(source, target, *flags):
    """With the public headers alone, and no library."""
    shutil.copytree(tools.REPOSITORY / "include", target.parent / "include", dirs_exist_ok=True)
    copy = shutil.copy(source, target.parent)
    strict = ("-Wall", "-Wextra", "-Werror", f"-I{target.parent}/include")
    tools.run("cc", "-shared", "-fPIC", *strict, *flags, "-o", target, copy)
    return target


@pytest.fixture
def bare(tmp_path):
    source = tools.REPOSITORY / "tests/e2e/harness/bare_provider.c"
    return build(source, tmp_path / "bare.so", f'-DNOTES="{tmp_path}"')


def handlers(api, agent):
    return [each["name"] for each in api.get(agent.node_path)["status"].get("runtimeHandlers", [])]


def wait_node(api, agent, what, test):
    def probe():
        return (node := api.find(agent.node_path)) and test(node) and node

    return wait_for(what, probe, explain=agent.daemon.log_tail)


def wait_node_event(api, agent, text):
    query = f"fieldSelector=involvedObject.name={agent.node},reason=FailedProviderSetUp"

    def messages():
        return [event["message"] for event in api.items(f"/api/v1/events?{query}")]

    wait_for(text, lambda: any(text in message for message in messages()), explain=messages)


def assert_held_back(pod, why):
    assert pod.wait_event("FailedCreatePodSandBox", why)["type"] == "Warning"
    assert pod.wait_waiting("ContainerCreating")["status"]["phase"] == "Pending"
    assert not pod.workload()


def test_a_node_has_only_the_oci_provider_unless_told(api, agent, pods, new_class):
    held = {
        handler: pods.create(handler, runtimeClassName=new_class(handler))
        for handler in ("process", "kata")
    }

    assert pods.output("echo ran", runtimeClassName=new_class("runc")) == "ran\n"
    for handler, pod in held.items():
        assert_held_back(pod, f'no runtime for "{handler}" is configured')
    assert handlers(api, agent) == OCI_HANDLERS


def test_a_pod_waits_for_its_class_and_then_outlives_it(api, pods, new_agent, new_class):
    node, name = new_agent(), new_class("oci")
    pod = pods.create("late", runtimeClassName=name, nodeName=node.node)
    api.delete(f"{CLASSES}/{name}")
    node.start()
    assert_held_back(pod, f'runtimeclass.node.k8s.io "{name}" not found')

    new_class("oci")
    before = pod.first_ready()

    api.delete(f"{CLASSES}/{name}")
    new_class("kata", name)
    replace(node, "podworker", pod.uid)
    wait_for_a_status(pod)
    assert_undisturbed(pod, before)
    assert pods.kubectl("exec", "late", "--", "echo", "here") == "here\n"


def test_a_pod_saved_before_there_was_a_choice_is_the_oci_providers(api, pods, spare, new_class):
    """The only class that such a pod can have is named oci, and its handler meant nothing."""
    script = f"echo run >>/shared/runs; {until_released('go')}; test -e /shared/again && exit; "
    script += "touch /shared/again; exit 1"
    spec = {"runtimeClassName": new_class("oci", "oci"), "restartPolicy": "OnFailure"}
    pod = pods.create("old", container(script), nodeName=spare.node, **spec)
    before = pod.first_ready()
    spare.stop()
    home = spare.state_dir / "pods" / pod.uid
    (home / "provider.json").unlink()
    record = json.loads((home / "record.json").read_text())
    del record["data"]["choosesProvider"]
    (home / "record.json").write_text(json.dumps(record))
    api.delete(f"{CLASSES}/oci")
    new_class("kata", "oci")

    spare.start()

    wait_for_a_status(pod)
    assert_undisturbed(pod, before)
    pods.release("go")
    assert pod.wait_finished()["status"]["phase"] == "Succeeded"
    assert pods.shared_lines("runs") == ["run", "run"]


def test_the_example_gives_each_pod_a_slot(api, pods, new_agent, tmp_path, request):
    node = new_agent()
    node.write_config(providers=["oci", str(build(EXAMPLE / "slots.c", tmp_path / "slots.so"))])
    node.start()
    request.addfinalizer(lambda: api.delete(f"{CLASSES}/slots"))
    toleration = "\n  tolerations: [{key: podvisor.example/spare, operator: Exists}]"
    text = (EXAMPLE / "slots.yaml").read_text().replace("busybox", registry.BUSYBOX)
    (tmp_path / "slots.yaml").write_text(text.replace("\nspec:", f"\nspec:{toleration}"))

    pods.kubectl("apply", "-f", str(tmp_path / "slots.yaml"))

    wait_for("the scheduler", lambda: api.get(f"{pods.path}/slotted")["spec"].get("nodeName"))
    (sample,) = pods.all()
    assert sample.wait_finished()["spec"]["nodeName"] == node.node
    assert sample.log() == "I have slot 1\n"
    assert not [event for event in sample.events() if SLOTS in event["message"]]
    assert api.get(node.node_path)["status"]["allocatable"][SLOTS] == "2"
    assert handlers(api, node) == [*OCI_HANDLERS, "slots"]

    mount = {"name": "scratch", "mountPath": "/scratch"}
    main = container(f"echo $SLOT >/scratch/slot; echo up; {IDLE}", volumeMounts=[mount])
    spec = {"runtimeClassName": "slots", "volumes": [{"name": "scratch", "emptyDir": {}}]}

    def create(name):
        return pods.create(name, main, nodeName=node.node, **spec)

    def slot_of(pod):
        pod.wait_log("up")
        volumes = node.root_dir / "slots" / pod.uid / "volumes"
        return (volumes / "kubernetes.io~empty-dir/scratch/slot").read_text()

    first, second = create("first"), create("second")
    assert sorted(map(slot_of, (first, second))) == ["1\n", "2\n"]
    third, freed = create("third"), slot_of(first)
    assert_held_back(third, "all 2 slots are taken")
    first.delete(1)
    assert slot_of(third) == freed
    third.wait_ready()
    assert pods.kubectl("exec", "third", "--", "sh", "-c", "echo $SLOT") == freed


def test_a_provider_without_a_base_runs_pods_without_cni(api, pods, new_agent, new_class, bare):
    node, wish = new_agent(), bare.with_name("set-up")
    wish.write_text("fail")
    flags = {"providers": bare, "cni-conf-dir": bare.with_name("none")}
    node.start(flags, wait=False)
    script = "echo out; exec sleep 300"
    main = container(script, image="any:thing", readinessProbe={"exec": {"command": ["true"]}})
    main["readinessProbe"]["periodSeconds"] = 1
    spec = {"runtimeClassName": new_class("bare"), "nodeName": node.node}
    pod, usual = pods.create("bare", main, **spec), pods.create("usual", nodeName=node.node)

    assert_held_back(pod, "the provider bare is not set up: the device is unplugged")
    assert_held_back(usual, 'no runtime for "oci" is configured')
    wait_node(api, node, "the cause", lambda n: "unplugged" in condition(n, "Ready")["message"])
    assert handlers(api, node) == []
    wish.unlink()

    ready = pod.wait_ready()
    node.wait_ready()
    seen = wait_node(api, node, "its label", lambda n: "bare.example/of" in n["metadata"]["labels"])
    assert seen["status"]["capacity"]["bare.example/things"] == "1k"
    assert handlers(api, node) == ["bare"]
    assert ready["status"]["podIP"] == ready["status"]["hostIP"]
    assert container_status(ready)["imageID"] == "bare://any:thing"
    pod.wait_event("Bare", "Nothing confines")
    pod.wait_log("out")
    assert pods.kubectl("exec", "bare", "--", "ls", str(bare)) == f"{bare}\n"

    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    unfit = pods.create("unfit", securityContext={"runAsUser": 5}, volumes=[claim], **spec)
    refusal = state(unfit.wait_waiting("CreateContainerConfigError"), "waiting")["message"]
    assert "runAsUser" in refusal and "does not use the plugin registry" in refusal

    pod.delete()
    assert state(pod.wait_last_version(), "terminated")["exitCode"] == 143
    assert bare.with_name("signals").read_text() == "bare 15\n"


@pytest.mark.parametrize(
    "wish, why", [("crash", "killed by signal 9"), ("mislabel", "may not give itself the label")]
)
def test_a_faulty_provider_fails_only_its_own_pods(
    api, pods, new_agent, new_class, bare, wish, why
):
    node, absent = new_agent(), bare.with_name("absent.so")
    bare.with_name("set-up").write_text(wish)
    node.start({"providers": f"oci,{bare},{absent}"})

    pod = pods.create("held", runtimeClassName=new_class("bare"), nodeName=node.node)

    assert_held_back(pod, why)
    wait_node_event(api, node, why)
    wait_node_event(api, node, f"cannot load the provider {absent}: No such file")
    assert pods.output("echo ran", nodeName=node.node) == "ran\n"
    assert handlers(api, node) == OCI_HANDLERS


def test_a_pod_outlasts_the_loss_of_its_provider(pods, new_agent, new_class, tmp_path):
    node, slots = new_agent(), build(EXAMPLE / "slots.c", tmp_path / "slots.so")
    node.start({"providers": f"oci,{slots}"})
    spec = {"runtimeClassName": new_class("slots"), "nodeName": node.node}
    stays = pods.create("stays", **spec)
    ends = pods.create("ends", container(until_released("go")), **spec)
    before = stays.first_ready()
    ends.wait_ready()

    slots.unlink()
    node.restart()

    wait_for_a_status(stays)
    assert_undisturbed(stays, before)
    pods.release("go")
    message = state(ends.wait_waiting("CreateContainerError"), "waiting")["message"]
    assert f"cannot load the provider {slots}" in message
    stays.delete()
    stays.wait_gone()
    stays.wait_no_leftovers()


def test_only_the_oci_provider_needs_a_runtime(new_agent, bare):
    def check(providers):
        hide = 'for p in `type -aP crun runc`; do mount --bind /dev/null "$p"; done; exec "$@"'
        command = new_agent().command({"providers": providers, "check": True})
        argv = ["unshare", "--mount", "bash", "-c", hide, "-", *command]
        return subprocess.run(argv, capture_output=True, text=True)

    assert "no OCI runtime found" in check(f"oci,{bare}").stderr
    assert check(bare).returncode == 0
