"""One test run, inside the sandbox: start the cluster, run pytest, stop the agent."""

import subprocess
import sys
from pathlib import Path

from demo import cluster, paths, tools
from demo.errors import ClusterError
from demo.wait import WaitTimeout

TESTS = Path(__file__).resolve().parents[1]


def main(arguments: list[str]) -> int:
    agent = cluster.start()
    pytest = [tools.PYTHON, "-m", "pytest", "-c", f"{tools.REPOSITORY}/pyproject.toml"]
    pytest += [f"--junitxml={paths.LOGS}/junit.xml", "-o", f"testpaths={TESTS}"]
    code = subprocess.run([*pytest, *arguments]).returncode

    # A process looks for its leaks when it exits, which it would not live to do at the end of the
    # sandbox.
    if (agent_code := agent.stop()) != 0:
        raise ClusterError(f"podvisor exited with {agent_code}:\n{agent.daemon.log_tail()}")
    return code


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (ClusterError, WaitTimeout) as error:
        sys.exit(f"FAILED: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
