"""A throwaway Kubernetes cluster around podvisor, for the demo and the end-to-end tests.

sandbox.run() is called on the host. Everything else here runs inside the sandbox that it makes.
"""
