"""A container's variables, command and arguments."""

import pytest

from demo import image, network, registry
from demo.wait import wait_for
from harness import trees
from harness.pod import state
from harness.pods import container, until_released
from harness.sources import Source, create


def variables(pods, **fields):
    lines = pods.output(container(command=["env"], **fields)).splitlines()
    found = dict(line.split("=", 1) for line in lines)
    assert len(found) == len(lines), "a name came twice"
    return found


def test_environment(api, pods):
    create(api, pods, "configmaps", "map", data={"A": "map", "B": "hidden"})
    create(api, pods, "secrets", "secret", stringData={"key": "it's secret"})
    ports = [{"name": "my-web", "port": 80}]
    service = api.get(create(api, pods, "services", "my-app", spec={"ports": ports}))
    env = [
        {"name": "P_B", "value": "own"},
        {"name": "S", "valueFrom": {"secretKeyRef": {"name": "secret", "key": "key"}}},
        {"name": "O", "valueFrom": {"secretKeyRef": {"name": "no", "key": "k", "optional": True}}},
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
        {"name": "X", "value": "$(P_A) $(NONE) $$(P_A)"},
    ]
    found = variables(pods, env=env, envFrom=[{"prefix": "P_", "configMapRef": {"name": "map"}}])

    ip = service["spec"]["clusterIP"]
    wanted = {
        **{"P_A": "map", "P_B": "own", "S": "it's secret", "O": None, "IP": network.NODE_IP},
        **{"X": "map $(NONE) $(P_A)", "HOSTNAME": "once-0", "KUBERNETES_SERVICE_PORT": "443"},
        **{"MY_APP_SERVICE_HOST": ip, "MY_APP_SERVICE_PORT_MY_WEB": "80"},
        **{"MY_APP_PORT": f"tcp://{ip}:80", "MY_APP_PORT_80_TCP_ADDR": ip},
    }
    assert {name: found.get(name) for name in wanted} == wanted


def test_variables_that_double_each_other_hit_a_limit(pods):
    env = [{"name": "V", "value": "x"}] + [{"name": "V", "value": "$(V)$(V)"}] * 60
    waiting = pods.create("web", container(env=env)).wait_waiting("CreateContainerConfigError")
    assert "variable V is longer than the limit" in state(waiting, "waiting")["message"]


def test_pod_waits_for_a_secret_of_text_and_never_logs_it(api, pods, agent):
    pod = pods.create("web", container(envFrom=[{"secretRef": {"name": "late"}}]))
    waiting = state(pod.wait_waiting("CreateContainerConfigError"), "waiting")
    assert waiting["message"] == 'secret "late" not found'

    secret = create(api, pods, "secrets", "late", data={"key": "Yf9i"})  # a, 0xff, b
    waiting = state(pod.wait_waiting("CreateContainerError"), "waiting")
    assert waiting["message"] == "variable key is not valid UTF-8"

    api.patch(secret, {"stringData": {"key": f"hüsh-{pods.namespace}"}})
    pod.wait_ready()
    assert f"sh-{pods.namespace}" not in agent.log()


@pytest.mark.parametrize(
    "fields, output",
    [
        ({}, "entry cmd"),
        ({"args": ["$(V)"]}, "entry value"),
        ({"command": ["echo", "own"]}, "own"),
        ({"command": ["pwd"], "workingDir": "/made/for/it"}, "/made/for/it"),
    ],
)
def test_command_and_arguments_over_the_images(pods, fields, output):
    built = image.busybox(Entrypoint=["echo", "entry"], Cmd=["cmd"])
    reference = registry.push(f"{pods.namespace}:1", built)
    env = [{"name": "V", "value": "value"}]
    main = container(**{"image": reference, "command": None, "env": env, **fields})
    assert pods.output(main) == f"{output}\n"


def test_each_source_overrides_those_before_it(api, pods):
    create(api, pods, "services", "db", spec={"ports": [{"port": 53, "protocol": "UDP"}]})
    create(api, pods, "services", "headless", spec={"clusterIP": "None", "ports": [{"port": 1}]})
    data = {"DB_SERVICE_PORT": "map", "BOTH": "map", "RAW": "$(BOTH)"}
    create(api, pods, "configmaps", "map", data=data, binaryData={"BINARY": "eA=="})
    create(api, pods, "secrets", "secret", stringData={"BOTH": "secret", "EMPTY": ""})
    own = ["HOSTNAME=image", "DB_PORT_53_UDP_PROTO=image", "KEPT=image"]
    reference = registry.push(f"{pods.namespace}:1", image.busybox(Env=own))

    def key(name, **more):
        return {"configMapKeyRef": {"name": "map", "key": name, **more}}

    env = [
        {"name": "SEEN", "value": "$(DB_PORT_53_UDP_PORT) $(BOTH) $(KEPT) $(LATER)"},
        {"name": "LATER", "value": "first"},
        {"name": "LATER", "value": "$(LATER) second"},
        {"name": "1 odd.name!", "valueFrom": key("RAW")},
        {"name": "KEPT", "valueFrom": key("absent", optional=True)},
        {"name": "BINARY", "valueFrom": key("BINARY", optional=True)},
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    sources = [{"configMapRef": {"name": "map"}}, {"secretRef": {"name": "secret"}}]
    sources.append({"secretRef": {"name": "absent", "optional": True}})
    found = variables(pods, image=reference, env=env, envFrom=sources)

    wanted = {
        **{"HOSTNAME": "image", "KEPT": "image", "DB_PORT_53_UDP_PROTO": "udp", "EMPTY": ""},
        **{"DB_SERVICE_PORT": "map", "BOTH": "secret", "SEEN": "53 secret $(KEPT) $(LATER)"},
        **{"LATER": "first second", "1 odd.name!": "$(BOTH)", "NAME": "once-0"},
        **{"BINARY": None, "HEADLESS_SERVICE_HOST": None},
    }
    assert {name: found.get(name) for name in wanted} == wanted
    assert "/usr/bin" in found["PATH"].split(":")


def test_values_are_read_anew_at_each_start_and_a_missing_key_is_named(api, pods):
    create(api, pods, "services", "db", spec={"ports": [{"port": 80}]})
    source = Source(api, pods, "configMap", "map").put("old")
    env = [{"name": "V", "valueFrom": {"configMapKeyRef": {"name": "map", "key": "WORD"}}}]
    said = "echo $V $KUBERNETES_SERVICE_PORT ${DB_PORT-unlinked}"
    main = container(f"{said}; {until_released('go')}; test $V = new", env=env)
    pod = pods.create("job", main, restartPolicy="OnFailure", enableServiceLinks=False)
    assert pod.wait_log("\n") == "old 443 unlinked\n"

    api.patch(source.path, {"data": {"WORD": None}})
    copies = pod.agent.state_dir / "pods" / pod.uid
    wait_for(
        "the worker to hear of it",
        lambda: not any("WORD" in copy for copy in trees.texts(copies, "kept-*.json")),
    )
    pods.release("go")
    waiting = state(pod.wait_waiting("CreateContainerConfigError"), "waiting")
    assert waiting["message"] == f"couldn't find key WORD in ConfigMap {pods.namespace}/map"

    source.put("new")
    assert pod.wait_log("\n", attempt=1) == "new 443 unlinked\n"
