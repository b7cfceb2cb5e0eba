"""The benchmark's arithmetic and report, and its check of a transfer."""

from xml.etree import ElementTree

import pytest

from bench import chart, churn, growth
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

    assert "| delay  | ms   |          | 5.00    |       |" in report.as_text()
    (figure,) = report.as_json()["figures"]
    assert (figure["ratio"], figure["overlaps"]) == (None, False)


@pytest.mark.parametrize("received", [b"", b"ab", b"abcc", b"acb"])
def test_a_broken_transfer_fails_instead_of_scoring(received):
    compare(b"abc", b"abc")
    with pytest.raises(ClusterError):
        compare(received, b"abc")


def growth_with(changes):
    """From 500 objects to 5,000, at the edge of all that is allowed but for the changes."""
    times = (growth.TO_STATUS, growth.TO_DELETE, growth.CPU)
    few = {**dict.fromkeys(times, 2), growth.PEAK_MEMORY: 20, growth.REST_MEMORY: 10}
    many = {**dict.fromkeys(times, 24), growth.PEAK_MEMORY: 200, growth.REST_MEMORY: 63.9}
    few[growth.PEAK_WORKERS] = many[growth.PEAK_WORKERS] = 32
    return growth.Growth(32, growth.Run(500, few), growth.Run(5000, {**many, **changes}))


def test_growth_is_reported_as_ratios():
    report = growth_with({})

    assert report.faults() == []
    rows = [[cell.strip() for cell in line.split("|")] for line in report.as_text().splitlines()]
    assert ["", "memory at rest", "MiB", "10.0", "63.9", "6.39", ""] in rows
    first = report.as_json()["figures"][0]
    assert (first["values"], first["ratio"]) == ([2, 24], 12)


@pytest.mark.parametrize(
    "figure, value, fault",
    [
        (growth.TO_STATUS, 25, "time to the final status: 12.5 times for 10 times the objects"),
        (growth.TO_DELETE, 200, "time to delete: 100 times for 10 times the objects"),
        (growth.PEAK_MEMORY, 202, "memory, peak: 10.1 times for 10 times the objects"),
        (growth.PEAK_WORKERS, 33, "5000 objects: 33 workers, not 32"),
        (growth.REST_MEMORY, 64, "5000 objects: 64.0 MiB at rest"),
    ],
)
def test_growth_past_a_promise_fails(figure, value, fault):
    report = growth_with({figure: value})

    assert report.as_json()["faults"] == [fault]
    assert report.as_text().endswith(f"\nFAILED: {fault}")


def test_churn_fails_on_what_is_left_beyond_its_slack():
    mounts = Figure("mounts", "")
    before = {churn.MEMORY: 12, mounts: 30}

    assert churn.Churn(9, 10.0, before, {churn.MEMORY: 12.9, mounts: 29}).faults() == []
    grown = churn.Churn(9, 10.0, before, {churn.MEMORY: 13.1, mounts: 31})
    assert grown.faults() == ["memory: 13.1, from 12", "mounts: 31, from 30"]
    assert "FAILED: mounts" in grown.as_text()


def test_the_charts_bars_grow_from_one_by_the_logarithm():
    svg = ElementTree.fromstring(chart.draw({"a <b>": 10, "c": 100, "worse": 0.1}))

    ten, hundred, tenth = (
        (int(bar.get("x")), int(bar.get("width"))) for bar in svg.findall("{*}rect[@x]")
    )
    assert hundred == (ten[0], 2 * ten[1]) and tenth == (ten[0] - ten[1], ten[1])
    assert "a <b>" in [text.text for text in svg]
