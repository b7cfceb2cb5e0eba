"""podvisor and kubelet with containerd, side by side. docs/benchmarks.md has the method."""
