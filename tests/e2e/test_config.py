"""Flags and the KubeletConfiguration file, as the real program takes them."""

import re

from demo import pki
from harness.start_up import refusal, run

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

# The shape that kubeadm writes: sorted keys, and zeroes for what nobody set.
KUBEADM_STYLE = f"""\
apiVersion: kubelet.config.k8s.io/v1beta1
authentication:
  x509:
    clientCAFile: {pki.CA.certificate}
cgroupDriver: cgroupfs
clusterDNS:
- 10.96.0.10
crashLoopBackOff: {{}}
kind: KubeletConfiguration
logging:
  flushFrequency: 0
  verbosity: 0
maxPods: 33
nodeLeaseDurationSeconds: 44
nodeStatusReportFrequency: 0s
port: 10299
providerID: metal://rack-1
staticPodURL: https://me:hunter2@manifests.invalid
syncFrequency: 0s
"""


def test_help_and_version_need_no_configuration(agent):
    version = run(agent.program, "--version")
    assert version.returncode == 0
    assert re.fullmatch(r"podvisor \d+\.\d+\.\d+\n", version.stdout)
    for flag in ("--help", "-h"):
        usage = run(agent.program, "--config=/absent", flag)
        assert (usage.returncode, usage.stderr) == (0, "")
        assert "--kubeconfig=FILE" in usage.stdout and "maxPods" in usage.stdout


def test_a_bad_flag_stops_start_up(new_agent):
    spare = new_agent()
    for flags, cause in [
        ({"kubeconfig": None}, "--kubeconfig is required"),
        ({"max-pod": 5}, "--max-pod: no such flag"),
        ({"node-ip": "edge"}, '--node-ip: "edge" is not an IP address'),
        ({"node-labels": "node-role.kubernetes.io/worker="}, "may not give itself the label"),
        ({"config": "/absent.yaml"}, "/absent.yaml: No such file"),
    ]:
        assert cause in refusal(spare, flags)


def test_a_broken_file_stops_start_up_with_its_line(new_agent):
    spare = new_agent()
    for text, line, cause in [
        ("", 1, "the file is empty"),
        (spare.kubeconfig.read_text(), 2, 'kind is "Config"'),
        (HEAD + "\nmaxPods: many\n", 4, "maxPods must be a whole number"),
        (HEAD + "clusterDNS:\n\t- 10.96.0.10\n", 4, "indented with a tab"),
        (HEAD + "maxPods: 1\nmaxPods: 2\n", 4, '"maxPods" is set twice'),
    ]:
        spare.config.write_text(text)
        said = refusal(spare)
        assert f"{spare.config}:{line}: " in said and cause in said


def test_kubeadms_files_work_and_what_is_not_honoured_is_named_once(api, new_agent):
    spare = new_agent()
    spare.config.write_text(KUBEADM_STYLE, encoding="utf-16", newline="\r\n")
    runtime = {"container-runtime-endpoint": "unix:///run/hunter2.sock"}
    spare.start({"max-pods": 22, "port": None, **runtime})

    node = api.get(spare.node_path)
    assert node["status"]["capacity"]["pods"] == "22"
    assert node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"] == 10299
    assert node["spec"]["providerID"] == "metal://rack-1"
    assert api.get(spare.lease_path)["spec"]["leaseDurationSeconds"] == 44

    log = spare.log()
    for name in ("--container-runtime-endpoint", "staticPodURL"):
        assert log.count(name) == 1
    for unsaid in ("hunter2", "authentication", "cgroupDriver", "syncFrequency", "maxPods"):
        assert unsaid not in log
