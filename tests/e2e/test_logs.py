"""Container logs, in the format and the places that log collectors expect."""

from datetime import datetime, timedelta, timezone

import pytest

from harness import cri_log
from harness.pod import container_status
from harness.pods import IDLE, container, until_released


def records_of(pods, script):
    pod = pods.create("job", container(script), restartPolicy="Never")
    assert pod.wait_finished()["status"]["phase"] == "Succeeded"
    return cri_log.read(pod.log_file())


@pytest.mark.layouts
def test_each_line_is_a_record_with_its_time_and_stream(pods):
    before = datetime.now(timezone.utc) - timedelta(seconds=1)
    records = records_of(pods, "echo one; echo; echo '  two  '; echo oops >&2")

    by_stream = sorted(records, key=lambda record: record.stream, reverse=True)
    assert [(record.stream, record.partial, record.content) for record in by_stream] == [
        ("stdout", False, b"one"),
        ("stdout", False, b""),
        ("stdout", False, b"  two  "),
        ("stderr", False, b"oops"),
    ]
    for record in records:
        assert before <= datetime.fromisoformat(record.time) <= datetime.now(timezone.utc)


def test_long_line_is_split_into_partial_records(pods):
    records = records_of(pods, "printf '%0100000d\\n' 7")

    assert cri_log.output(records) == b"0" * 99999 + b"7\n"
    assert max(len(record.content) for record in records) <= 16384
    assert [record.partial for record in records] == [True] * (len(records) - 1) + [False]


def test_last_line_is_kept_without_its_newline(pods):
    records = records_of(pods, "echo whole; printf cut")
    assert [record.content for record in records] == [b"whole", b"cut"]


def test_line_written_in_pieces_is_not_mixed_with_the_other_stream(pods):
    script = f"printf 'first '; echo between >&2; {until_released('go')}; echo second"
    pod = pods.create("job", container(script), restartPolicy="Never")
    pod.wait_log("between")
    pods.release("go")
    pod.wait_finished()

    records = cri_log.read(pod.log_file())
    assert cri_log.output(records, "stdout") == b"first second\n"
    assert cri_log.output(records, "stderr") == b"between\n"


def test_bytes_are_kept_as_they_are_but_for_the_end_of_a_line(pods):
    records = records_of(pods, r"printf 'a\000b\377\tc\n\rd\r\r\n'")
    assert cri_log.output(records) == b"a\0b\xff\tc\n\rd\r\n"


def test_burst_before_exit_is_complete_when_the_pod_is_reported_finished(pods):
    records = records_of(pods, "seq 50000")
    assert [int(record.content) for record in records] == list(range(1, 50001))


def test_output_can_be_reopened_by_name(pods):
    records = records_of(pods, "echo out >/dev/stdout; echo err >/dev/stderr")
    assert (cri_log.output(records, "stdout"), cri_log.output(records, "stderr")) == (
        b"out\n",
        b"err\n",
    )


def test_each_container_and_attempt_has_its_file(pods, agent):
    script = f"""
        test -e /shared/tried || {{ touch /shared/tried; echo first; exit 1; }}
        echo second; {IDLE}
    """
    pod = pods.create("web", container(script), initContainers=[container("echo init", "setup")])
    pod.wait_log("second", attempt=1)

    directory = agent.pod_logs_dir / f"{pods.namespace}_web_{pod.uid}"
    files = {str(file.relative_to(directory)): file for file in directory.glob("*/*")}
    assert {name: cri_log.output(cri_log.read(file)) for name, file in files.items()} == {
        "setup/0.log": b"init\n",
        "main/0.log": b"first\n",
        "main/1.log": b"second\n",
    }


def test_log_is_linked_from_the_containers_directory(pods, agent):
    pod = pods.create("web")
    container_id = container_status(pod.wait_ready())["containerID"].partition("://")[2]

    link = agent.container_logs_dir / f"web_{pods.namespace}_main-{container_id}.log"
    assert link.readlink() == pod.log_file()
