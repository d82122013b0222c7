"""The network and the browser with which the command reads a site on a tenant's machine."""
