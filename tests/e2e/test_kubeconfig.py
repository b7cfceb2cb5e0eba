"""The ways in which a kubeconfig lets a node join, and in which it can be wrong."""

import json
import os
import shutil

from demo import kubeconfig, pki
from demo.api import URL
from harness.disturb import Installation
from harness.start_up import refusal

ROTATING = """\
kind: Config
clusters:
- name: retired
  cluster: {{server: "https://127.0.0.1:1"}}
- name: live
  cluster:
    server: {server}/
    certificate-authority: ../pki/ca.crt
contexts:
- name: first
  context: {{cluster: retired, user: person}}
- name: chosen
  context: {{cluster: live, user: node}}
current-context: chosen
users:
- name: person
  user:
    exec: {{command: log-in}}
- name: node
  user:
    client-certificate: ../pki/client-current.pem
    client-key: ../pki/client-current.pem
"""


def test_a_node_joins_with_relative_paths_and_a_chosen_context(api, new_agent, tmp_path):
    """As after kubeadm's join: certificate and key share a file, behind a symlink."""
    spare = new_agent()
    (tmp_path / "etc").mkdir()
    (tmp_path / "pki").mkdir()
    shutil.copy(pki.CA.certificate, tmp_path / "pki/ca.crt")
    both = spare.identity.certificate.read_text() + spare.identity.key.read_text()
    (tmp_path / "pki/client-1.pem").write_text(both, newline="\r\n")
    (tmp_path / "pki/client-current.pem").symlink_to("client-1.pem")
    file = tmp_path / "etc/kubelet.conf"
    file.write_text(ROTATING.format(server=URL), encoding="utf-8-sig")

    spare.start({"kubeconfig": os.path.relpath(file, "/")})
    assert api.get(spare.lease_path)["spec"]["holderIdentity"] == spare.node


def test_a_node_joins_with_json_indented_by_tabs(api, new_agent):
    spare = new_agent()
    cluster = {"server": URL, "certificate-authority-data": kubeconfig.inline(pki.CA.certificate)}
    user = {
        "client-certificate": str(spare.identity.certificate),
        "client-key-data": kubeconfig.inline(spare.identity.key),
    }
    content = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    }
    spare.kubeconfig.write_text(json.dumps(content, indent="\t"))
    spare.start()
    assert api.get(spare.lease_path)["spec"]["holderIdentity"] == spare.node


def test_a_broken_kubeconfig_stops_start_up_with_its_line(agent, new_agent):
    spare = new_agent()
    good = spare.kubeconfig.read_text()
    key = kubeconfig.inline(spare.identity.key)
    foreign_key = kubeconfig.inline(agent.identity.key)
    for old, new, cause in [
        ("current-context: demo", "current-context: prod", 'no context named "prod"'),
        (f"server: {URL}", "server: https://", "server must have the form"),
        (key, foreign_key, "does not match the certificate"),
        (key, key[:120], "cut short"),
        (key, f"{key}: x", "invalid YAML"),
        (f"client-key-data: {key}", "client-key: absent.key", "absent.key: No such file"),
        (f"client-key-data: {key}", "exec: {command: log-in}", "plugin is not supported"),
    ]:
        line = good[: good.index(old)].count("\n") + 1
        spare.kubeconfig.write_text(good.replace(old, new))
        said = refusal(spare)
        assert f"{spare.kubeconfig}:{line}: " in said and cause in said
        assert key[40:80] not in said and foreign_key[40:80] not in said

    spare.kubeconfig.unlink()
    assert f"{spare.kubeconfig}: No such file" in refusal(spare)


def test_check_that_is_killed_is_made_again(new_agent, tmp_path):
    spare, killed = new_agent(), tmp_path / "killed"
    once = (
        f'case $1 in --check=*) mkdir {killed} 2>/dev/null && kill -9 $$; esac; exec "$real" "$@"'
    )
    Installation(spare, tmp_path / "bin").substitute("podvisor-watcher", once)
    spare.start()
    assert killed.exists()
