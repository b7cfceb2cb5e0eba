"""What the demo does and shows inside its sandbox."""

import os
import subprocess
import sys
import urllib.request
from pathlib import Path

from . import cluster, paths, registry, tools, tree
from .agent import Agent
from .api import Api, Object, condition
from .errors import ClusterError
from .wait import WaitTimeout, wait_for

DEPLOYMENT = Path(__file__).with_name("deployment.yaml")
SHELL_GREETING = f"""
The cluster stays up until you leave this shell. Try:
  kubectl scale deployment hello --replicas=5
  kubectl run once --image={registry.BUSYBOX} --restart=Never -- echo hi
  kubectl get pods,events
  podvisorctl status
  podvisorctl restart watcher
  podvisorctl events -f
  tail {paths.LOGS}/podvisor.log /var/log/pods/*/*/*.log
"""


def announce(step: str) -> None:
    print(f"* {step}", flush=True)


def show(title: str, text: str) -> None:
    if sys.stdout.isatty() and "NO_COLOR" not in os.environ:
        title = f"\033[1m{title}\033[0m"
    print(f"\n{title}\n{text.rstrip()}", flush=True)


def deploy(agent: Agent) -> list[Object]:
    """Returns the Deployment's pods once all are Ready."""
    client = Api()
    tools.run("kubectl", "create", "--validate=false", "--filename", DEPLOYMENT)
    wanted = client.get("/apis/apps/v1/namespaces/default/deployments/hello")["spec"]["replicas"]

    def ready_pods() -> list[Object]:
        pods = client.items("/api/v1/namespaces/default/pods")
        return [pod for pod in pods if condition(pod, "Ready").get("status") == "True"]

    agent.daemon.wait_until("the Deployment's pods", lambda: len(ready_pods()) == wanted)
    return ready_pods()


def fetch(url: str) -> str:
    def answer() -> str | None:
        try:
            with urllib.request.urlopen(url, timeout=5) as response:
                return str(response.read().decode())
        except OSError:
            return None

    return wait_for(f"an answer from {url}", answer)


def open_shell() -> None:
    print(SHELL_GREETING, flush=True)
    subprocess.run(["bash", "--norc"], env={**os.environ, "PS1": "podvisor-demo# "})


def main(keep: bool) -> None:
    agent = cluster.start(announce)
    announce(f"Creating the Deployment in {DEPLOYMENT.relative_to(tools.REPOSITORY)}")
    urls = [f"http://{pod['status']['podIP']}:8080" for pod in deploy(agent)]
    answers = [fetch(url) for url in urls]

    show("$ kubectl get nodes,pods", tools.run("kubectl", "get", "nodes,pods"))
    show(f"$ curl {' '.join(urls)}", "".join(answers))
    show("$ podvisorctl ps", tools.run("podvisorctl", "ps"))
    show("The node's processes", tree.draw())
    if keep:
        open_shell()
    print()


if __name__ == "__main__":
    try:
        main(keep="--keep" in sys.argv)
    except (ClusterError, WaitTimeout) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
