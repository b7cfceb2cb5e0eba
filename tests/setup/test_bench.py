"""The benchmark's arithmetic and report, and its check of a transfer."""

import pytest

from bench.measurements import compare
from bench.report import Figure, Report
from demo.errors import ClusterError

DELAY = Figure("delay", "ms")
SPEED = Figure("speed", "MiB/s", more_is_better=True)


def report_of(figures):
    report = Report({"kernel": "6.1"})
    for figure, agents in figures.items():
        for agent, values in agents.items():
            for value in values:
                report.add(agent, figure, value)
    return report


def test_ratios_are_of_medians_and_above_one_where_podvisor_is_better():
    report = report_of(
        {
            DELAY: {"podvisor": [0.02, 0.01, 0.03], "kubelet": [900, 0.05, 0.04]},
            SPEED: {"podvisor": [1200, 1300.4], "kubelet": [1300, 5000]},
        }
    )

    assert report.as_text().splitlines()[:4] == [
        "| Figure | Unit  | podvisor               | kubelet             | Ratio   |",
        "| ------ | ----- | ---------------------- | ------------------- | ------- |",
        "| delay  | ms    | 0.0200 (0.0100-0.0300) | 0.0500 (0.0400-900) | 2.50    |",
        "| speed  | MiB/s | 1250 (1200-1300)       | 3150 (1300-5000)    | 0.397 ~ |",
    ]
    assert report.as_json()["figures"][0] == {
        "name": "delay",
        "unit": "ms",
        "more_is_better": False,
        "ratio": 2.5,
        "overlaps": False,
        "agents": {
            "podvisor": {"median": 0.02, "rounds": [0.02, 0.01, 0.03]},
            "kubelet": {"median": 0.05, "rounds": [900, 0.05, 0.04]},
        },
    }


def test_one_agent_alone_has_no_ratio():
    report = report_of({DELAY: {"kubelet": [5]}})

    assert "| delay  | ms   |          | 5.00 (5.00-5.00) |       |" in report.as_text()
    (figure,) = report.as_json()["figures"]
    assert (figure["ratio"], figure["overlaps"]) == (None, False)


@pytest.mark.parametrize("received", [b"", b"ab", b"abcc", b"acb"])
def test_a_broken_transfer_fails_instead_of_scoring(received):
    compare(b"abc", b"abc")
    with pytest.raises(ClusterError):
        compare(received, b"abc")
