"""podvisor and kubelet with containerd, side by side. See docs/benchmarks.md and performance.md."""
