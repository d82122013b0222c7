"""What the API says about tenants and their quotas."""

from evenwire_control.core.answers import Resource
from evenwire_control.tenants.specs import Quotas


class Tenant(Resource):
    name: str
    keystone_project_id: str | None
    domains: list[str]
    quotas: Quotas
