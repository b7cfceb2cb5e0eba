"""The man pages, the docs and the completion say what the programs do."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from demo import tools
from harness.ctl import Ctl, complete

BIN = Path(os.environ["PODVISOR_BIN"])


def read(path):
    return (tools.REPOSITORY / path).read_text()


def help_section(title, *arguments):
    """The two columns of one list in podvisorctl's help."""
    text = tools.run(BIN / "podvisorctl", "--help", *arguments)
    block = text.split(f"\n{title}:\n")[1].split("\n\n")[0]
    return dict(re.split(" {2,}", line.strip()) for line in block.splitlines())


def commands(*arguments):
    return [re.sub(r" \[?[A-Z].*", "", usage) for usage in help_section("Commands", *arguments)]


def flags_in(text):
    return re.findall(r"(?:^| )(--?[a-z][\w-]*)", text)


def man_items(page, section):
    """The text of each item in a section, by its head, without the markup."""

    def plain(source):
        source = re.sub(r"\bFl ", "-", source)
        return " ".join(re.sub(r"(^\.|\b)(Ar|Cm|Ns|Op|Ql|Va)\b", "", source, flags=re.M).split())

    body = read(f"deploy/man/{page}").split(f"\n.Sh {section}\n")[1].split("\n.Sh ")[0]
    items = (item.split("\n", 1) for item in body.split("\n.It ")[1:])
    return {plain(head): plain(text) for head, text in items}


def test_podvisorctls_man_page_has_every_command_flag_and_exit_code():
    heads = list(man_items("podvisorctl.1", "COMMANDS"))
    assert len(heads) == len(commands())
    for head, name in zip(heads, commands()):
        assert f"{head} ".startswith(f"{name} ")
    documented = man_items("podvisorctl.1", "OPTIONS")
    assert list(map(flags_in, documented)) == list(map(flags_in, help_section("Flags")))

    codes, described = help_section("Exit codes"), man_items("podvisorctl.1", "EXIT STATUS")
    assert list(described) == list(codes)
    for code, meaning in codes.items():
        assert described[code].startswith(meaning)


def test_podvisors_man_page_has_every_flag_key_and_default():
    options = re.findall(r"^  (\S.*)\n +(.*)$", tools.run(BIN / "podvisor", "--help"), re.M)
    items = man_items("podvisor.8", "OPTIONS")
    documented = {" ".join(flags_in(head)) or head: text for head, text in items.items()}
    known = {" ".join(flags_in(head)) or head.split()[1]: (head, text) for head, text in options}

    assert "--kubeconfig" in known
    assert set(documented) == set(known), "deploy/man/podvisor.8 differs from podvisor --help"
    for name, (head, text) in known.items():
        assert re.findall(r"Default: (\S+)", documented[name]) == re.findall(
            r"Default: (\S+)", text
        )
        assert re.findall(r"Key: (\S+)", documented[name]) == re.findall(r"\(key (\S+)\)", head)


def test_the_docs_have_every_command_flag_and_exit_code():
    page = read("docs/podvisorctl.md")
    rows = [line.split(" | ")[0] for line in page.splitlines() if line.startswith("| ")]
    for name in [*commands(), *flags_in(" ".join(help_section("Flags")))]:
        assert any(re.search(f"`{name}[` =]", row) for row in rows), name
    for code, meaning in help_section("Exit codes").items():
        assert f"| {code} | {meaning}" in page


def test_the_diagram_in_the_docs_is_the_state_machine(tmp_path):
    graph = (BIN / "podvisorctl", "graph", f"--run-dir={tmp_path}")
    diagram, machine = tools.run(*graph), json.loads(tools.run(*graph, "-o", "json"))

    assert f"[*] --> {machine['initial']}\n" in diagram
    assert f"Running --> {machine['deleted']}: deleted\n" in diagram
    blocks = re.findall(r"```mermaid\n(stateDiagram.*?)```", read("docs/architecture.md"), re.S)
    assert blocks == [diagram], "put the output of `podvisorctl graph` in docs/architecture.md"


def test_graph_names_the_program_that_it_lacks(tmp_path):
    alone = shutil.copy(BIN / "podvisorctl", tmp_path)
    done = subprocess.run([alone, "graph"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{tmp_path}/podvisor-podworker" in done.stderr


def test_each_command_explains_itself_and_a_mistake_exits_with_2(agent):
    ctl = Ctl(agent)
    for name in ["image", *commands()]:
        assert ctl.text(*name.split(), "--help").startswith(f"Usage: podvisorctl {name} ")
    assert ctl.text("help", "events") == ctl.text("events", "-h")
    version = tools.run(BIN / "podvisor", "--version").split()[1]
    assert ctl.text("--version") == f"podvisorctl {version}\n"
    assert ctl.json("version") == {"version": version}

    for mistake in ([], ["\x1b[2J"], ["help", "nothing"], ["ps", "-o", "yaml"], ["inspect"]):
        done = ctl.run(*mistake)
        assert (done.returncode, done.stdout) == (2, "")
        assert re.fullmatch(r"podvisorctl: [ -~]+; see podvisorctl --help\n", done.stderr)


def test_completion_offers_the_commands_and_flags_of_the_help():
    first_words = list(dict.fromkeys(name.split()[0] for name in commands()))
    assert complete("") == complete("help ") == complete("-o json ") == first_words
    assert [f"image {word}" for word in complete("image ")] == commands("image")
    for name in ("ps", "events", "logs", "exec", *commands("image")):
        flags = flags_in(" ".join(help_section("Flags", *name.split())))
        assert set(complete(f"{name} -")) == {flag for flag in flags if flag.startswith("--")}


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("--run-dir=/nowhere ins", ["inspect"]),
        ("ps -o ", ["text", "json"]),
        ("ps --output=", ["text", "json"]),
        ("ps --output=j", ["json"]),
        ("ps ", []),
        ("restart patcher ", []),
        (
            "--run-dir /nowhere restart ",
            ["watcher", "patcher", "nodeworker", "gateway", "supervisor"],
        ),
        ("--run-dir /nowhere exec web -- -", []),
    ],
)
def test_completion_goes_by_what_was_typed(typed, offered):
    assert complete(typed) == offered


def test_completion_never_evaluates_a_name(tmp_path):
    """The API server allows no such names, so a script stands in for podvisorctl."""
    names = [f"a/$(>{tmp_path}/ran)", f"a/`>{tmp_path}/ran`", "a/*", "a/b;c"]
    (tmp_path / "listing").write_text("POD STATE\n" + "".join(f"{n} Running\n" for n in names))
    program = tmp_path / "podvisorctl"
    program.write_text(f"#!/bin/sh\ncat {tmp_path}/listing\n")
    program.chmod(0o755)

    offered = complete("inspect a/", program)

    assert tools.run("bash", "-c", f"printf '%s\\n' {' '.join(offered)}").splitlines() == names
    assert not (tmp_path / "ran").exists()
