"""Reading a site: its pages and what they load, from files or from a running server."""
