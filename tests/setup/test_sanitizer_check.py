"""A sanitizer's report is noticed, even from a process whose exit and stderr nobody watches."""

import os
import subprocess

import pytest

from demo.tools import REPOSITORY
from harness import sanitizers

SOURCE = """
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void leak(void) { for (int i = 0; i < 100; i++) { char *volatile p = malloc(9); *p = 1; } }

int main(int argc, char **argv)
{
    char *volatile block = malloc(4);
    volatile int largest = INT_MAX;
    if (!strcmp(argv[1], "overrun")) block[4] = 1;
    if (!strcmp(argv[1], "overflow")) largest += argc;
    if (!strcmp(argv[1], "leak")) leak();
    if (!strcmp(argv[1], "abort")) abort();
    free(block);
    return 0;
}
"""
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build(program, *options):
    argv = ["gcc", "-x", "c", "-", "-o", program, *SANITIZE, *options]
    subprocess.run(argv, input=SOURCE, text=True, check=True)
    return program


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Linked as `make sanitize` links."""
    return build(tmp_path_factory.mktemp("bin") / "faulty", "-static-libasan", "-static-libubsan")


def reports_of(program, fault, logs, stderr=subprocess.DEVNULL):
    env = {**os.environ, **sanitizers.environment(logs)}
    subprocess.run([program, fault], env=env, stderr=stderr)
    return sanitizers.reports(logs)


@pytest.mark.parametrize(
    "fault, finding",
    [
        ("overrun", "heap-buffer-overflow"),
        ("overflow", "signed integer overflow"),
        ("leak", "detected memory leaks"),
        ("abort", "ABRT"),
    ],
)
def test_fault_is_reported(faulty, tmp_path, fault, finding):
    (report,) = reports_of(faulty, fault, tmp_path)
    assert finding in report


def test_clean_run_is_not(faulty, tmp_path):
    assert reports_of(faulty, "none", tmp_path) == []


def test_search_for_leaks_that_was_cut_short_is_no_finding(tmp_path):
    file = tmp_path / "sanitizer.podvisor.7"
    file.write_text(
        "==podvisor==7==Running thread 5 was not suspended. False leaks are possible.\n"
    )
    assert sanitizers.reports(tmp_path) == []
    file.write_text(
        file.read_text() + "==podvisor==7==ERROR: LeakSanitizer: detected memory leaks\n"
    )
    assert len(sanitizers.reports(tmp_path)) == 1


def test_report_that_lands_in_the_agents_log_is_found_too(tmp_path):
    with (tmp_path / "podvisor.log").open("w") as log:
        reports = reports_of(build(tmp_path / "shared-runtimes"), "overflow", tmp_path, log)
    assert "signed integer overflow" in "".join(reports)


def test_report_fails_an_end_to_end_run_whose_tests_all_pass(faulty, tmp_path):
    wrapper = tmp_path / "podvisor"
    wrapper.write_text(
        f'#!/bin/sh\n{faulty} leak 2>/dev/null\nexec "{REPOSITORY}/build/bin/podvisor" "$@"\n'
    )
    wrapper.chmod(0o755)
    test = "tests/e2e/test_node.py::test_node_has_the_standard_labels_and_those_given"
    argv = ["tests/e2e/run", f"--bin={tmp_path}", "--name=planted-leak", "--jobs=0", test]

    done = subprocess.run(argv, cwd=REPOSITORY, capture_output=True, text=True)

    assert " 1 passed " in done.stdout, done.stdout + done.stderr
    assert "FAILED: sanitizer report" in done.stdout and "detected memory leaks" in done.stdout
    assert done.returncode == 1
