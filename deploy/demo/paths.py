"""Where the cluster keeps its own files, as seen inside the sandbox."""

from pathlib import Path

STATE = Path("/run/cluster")
PKI = STATE / "pki"
EXIT_CODES = STATE / "exit-codes"
ADMIN_KUBECONFIG = STATE / "admin.kubeconfig"
LOGS = Path("/var/log/cluster")
