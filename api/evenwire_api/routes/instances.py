"""Instances."""

from fastapi import APIRouter

from evenwire_api.web.call import TenantCall
from evenwire_api.web.paging import Paging, list_rows
from evenwire_api.web.shapes import Page
from evenwire_control.core.fields import Id
from evenwire_control.placement import instances, models
from evenwire_control.placement.answers import Instance
from evenwire_control.placement.specs import InstanceSpec, InstanceUpdate

router = APIRouter(tags=["instances"])


@router.post("/instances", status_code=201)
def create_instance(call: TenantCall, spec: InstanceSpec) -> Instance:
    return call.change(Instance, instances.create, spec)


@router.get("/instances")
def list_instances(
    call: TenantCall, window: Paging, service_id: Id | None = None
) -> Page[Instance]:
    return list_rows(call, window, Instance, lambda scope: instances.listed(scope, service_id))


@router.get("/instances/{instance_id}")
def get_instance(call: TenantCall, instance_id: Id) -> Instance:
    return call.get(Instance, models.Instance, instance_id)


@router.patch("/instances/{instance_id}")
def update_instance(call: TenantCall, instance_id: Id, change: InstanceUpdate) -> Instance:
    return call.change(Instance, instances.set_power, instance_id, change.power)


@router.post("/instances/{instance_id}/reboot")
def reboot_instance(call: TenantCall, instance_id: Id) -> Instance:
    return call.change(Instance, instances.reboot, instance_id)


@router.delete("/instances/{instance_id}", status_code=204)
def delete_instance(call: TenantCall, instance_id: Id) -> None:
    """The instance shows as `deleting` until its host has destroyed it."""
    call.remove(instances.delete, instance_id)
