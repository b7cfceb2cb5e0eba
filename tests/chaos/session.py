"""One chaos run, inside the sandbox. Its arguments are the number of kills and the seed."""

import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from demo import cluster, kubeconfig
from demo.agent import Agent
from demo.api import Api
from demo.errors import ClusterError
from demo.wait import WaitTimeout, wait_for
from harness.ctl import Ctl
from harness.subjects import Subjects

from . import takeover
from .churn import RESIDENTS, VISITORS, Churn
from .killer import Killer
from .outages import Outages

FLAGS = {"watch-silence-timeout": "3s"}


def main(kills: int, seed: int) -> int:
    print(
        f"Starting a cluster and {RESIDENTS} pods, for {kills} kills with seed {seed}", flush=True
    )
    agent = cluster.start()
    outages = Outages()
    outages.start()
    kubeconfig.write(agent.kubeconfig, outages.url, agent.identity)
    agent.write_config(crashLoopBackOff={"maxContainerRestartPeriod": "1s"})
    agent.restart(FLAGS)

    over = threading.Event()
    with Subjects(Api(), "chaos") as subjects, Ctl(agent).follow() as follower:
        churn = Churn(subjects, agent, over)
        killer = Killer(agent, lambda: agent.start(FLAGS, wait=False), churn.exposed)
        seconds = _rage(churn, killer, outages, over, kills, seed)
        leaks = _leaks(agent, subjects)
        delays = takeover.delays(killer.worker_deaths, follower.entries())
    if (code := agent.stop()) != 0:
        raise ClusterError(f"podvisor exited with {code}:\n{agent.daemon.log_tail()}")

    totals = churn.totals
    print(f"Kills       {_tally(killer.kills)}, in {seconds:.0f} s")
    print(f"Outages     {_tally(outages.counts)}")
    print(f"Pods        {_tally(Counter(churn.lives))}; {totals['lenient']} lost a keeper")
    print(f"Checked     {totals['runs']} container runs, {totals['lines']} log lines")
    if delays:
        median, high = (1000 * takeover.percentile(delays, percent) for percent in (50, 90))
        print(
            f"Takeover    median {median:.1f} ms, 90th percentile {high:.1f} ms, over the"
            f" {len(delays)} of {len(killer.worker_deaths)} killed workers that had a successor"
        )
    print(f"Violations  {len(churn.violations)}", *churn.violations, sep="\n  ")
    print(f"Leaks       {len(leaks)}", *leaks, sep="\n  ")
    if killer.worker_deaths and not delays:
        raise ClusterError("podvisorctl has told of no takeover")
    return 1 if churn.violations or leaks else 0


def _rage(
    churn: Churn, killer: Killer, outages: Outages, over: threading.Event, kills: int, seed: int
) -> float:
    """Returns how long the kills took, once every pod has gone."""

    def chance(purpose: str) -> random.Random:
        return random.Random(f"{seed} {purpose}")

    with ThreadPoolExecutor(RESIDENTS + VISITORS + 1) as pool:
        try:
            tasks = [pool.submit(churn.reside, chance(f"resident {n}")) for n in range(RESIDENTS)]
            for _ in range(RESIDENTS):
                churn.settled.acquire()
            tasks += [pool.submit(churn.visit, chance(f"visitor {n}")) for n in range(VISITORS)]
            tasks.append(pool.submit(outages.cause, chance("outages"), over))
            began = time.monotonic()
            killer.run(kills, chance("kills"))
            seconds = time.monotonic() - began
        finally:
            over.set()
    for task in tasks:
        task.result()
    return seconds


def _leaks(agent: Agent, subjects: Subjects) -> list[str]:
    """Each pod was looked for as it went, but a worker that came late may have left more."""

    def left() -> list[str]:
        drafts = [f"file {path}" for path in (agent.state_dir / "images/drafts").iterdir()]
        pullers = [f"process {puller.argv}" for puller in agent.processes("puller")]
        return subjects.leaks() + drafts + pullers

    try:
        wait_for("nothing to be left", lambda: not left(), timeout=30)
    except WaitTimeout:
        return left()
    return []


def _tally(counts: Mapping[str, int]) -> str:
    parts = (f"{name} {count}" for name, count in Counter(counts).most_common())
    return f"{sum(counts.values())} ({', '.join(parts)})"


if __name__ == "__main__":
    try:
        sys.exit(main(*map(int, sys.argv[1:])))
    except (ClusterError, WaitTimeout) as error:
        sys.exit(f"FAILED: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
