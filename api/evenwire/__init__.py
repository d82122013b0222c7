"""The Python client and the `evenwire` command."""
