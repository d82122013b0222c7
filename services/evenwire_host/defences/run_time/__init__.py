"""A minimum run time: by rotation on Linux, and by the scheduler's rate limit on Xen."""
