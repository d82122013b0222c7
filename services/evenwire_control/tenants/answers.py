"""What the API says about tenants and their quotas."""

from evenwire_control.core.answers import Resource
from evenwire_control.core.derived import repeats
from evenwire_control.tenants.specs import Quotas, TenantSpec


@repeats(TenantSpec)
class Tenant(Resource):
    quotas: Quotas
