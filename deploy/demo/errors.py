"""The failure that is explained to the user instead of being shown as a traceback."""


class ClusterError(Exception):
    """The cluster, or a part of it, cannot be set up."""
