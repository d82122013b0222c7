from tests.tunnel.conftest import rig, site

__all__ = ["rig", "site"]
