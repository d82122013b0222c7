"""The bodies of requests and responses.

Requests that the control plane stores are in `evenwire_control.specs`, and the host agent's
messages in `evenwire_control.protocol`.
"""
