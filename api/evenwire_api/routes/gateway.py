"""What a gateway calls; see docs/reference/host-protocol.md. It is routine, so not audited."""

from typing import Annotated

from fastapi import APIRouter, Query

from evenwire_api.web.call import GatewayCall
from evenwire_control.gateways import store, sync
from evenwire_control.gateways.protocol import (
    LockAnswer,
    LockRequest,
    StoredFile,
    StoredKeys,
    StoredValue,
    StoreKey,
    StorePrefix,
    SyncAnswer,
    SyncRequest,
)

router = APIRouter(prefix="/gateway", tags=["gateway"])

Key = Annotated[StoreKey, Query(description="The file's path.")]
Prefix = Annotated[StorePrefix, Query(description="Only the keys that start with this.")]


@router.post("/sync")
def sync_gateway(call: GatewayCall, request: SyncRequest) -> SyncAnswer:
    return sync.answer(call.plane, request)


@router.put("/store", status_code=204)
def store_file(call: GatewayCall, key: Key, body: StoredValue) -> None:
    with call.plane.write() as scope:
        store.put(scope, key, body.value)


@router.get("/store")
def fetch_file(call: GatewayCall, key: Key) -> StoredFile:
    return call.read(StoredFile, store.get, key)


@router.delete("/store", status_code=204)
def delete_file(call: GatewayCall, key: Key) -> None:
    """Delete the file, if it exists, and every file below its path."""
    with call.plane.write() as scope:
        store.remove(scope, key)


@router.get("/store/keys")
def fetch_file_keys(call: GatewayCall, prefix: Prefix = "") -> StoredKeys:
    with call.reading() as scope:
        return StoredKeys(keys=store.keys(scope, prefix))


@router.post("/locks")
def take_lock(call: GatewayCall, request: LockRequest) -> LockAnswer:
    with call.plane.write() as scope:
        return LockAnswer(held=store.lock(scope, request))
