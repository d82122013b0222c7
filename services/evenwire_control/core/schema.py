"""Every feature's tables. A change to one needs a migration; a test compares the two."""

import evenwire_control.access.models
import evenwire_control.analyses.models
import evenwire_control.billing.models
import evenwire_control.content.models
import evenwire_control.defences.models
import evenwire_control.deploys.models
import evenwire_control.fleet.models
import evenwire_control.gateways.models
import evenwire_control.images.models
import evenwire_control.jobs.models
import evenwire_control.placement.models
import evenwire_control.releases.models
import evenwire_control.services.models
import evenwire_control.store.models
import evenwire_control.tenants.models  # noqa: F401
from evenwire_control.core.models import Base

METADATA = Base.metadata
