"""What the API says about OpenStack's projects and servers."""

from evenwire_control.core.fields import Open


class Project(Open):
    project_id: str
    tenant_id: str
