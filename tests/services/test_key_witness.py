"""After a restore with no other evidence, the keys that hosts still have decide."""

import contextlib
import json
import shutil
import sqlite3

from tests.support.control import Host, Operator, Tenant, ok, refusal
from tests.support.servers import ControlServer, evenwire

HOUR_S = 3600


def test_only_a_host_that_was_in_touch_to_the_end_releases_keys(tmp_path):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "backup"
    with ControlServer(old) as server:
        tenant, shops = Operator(server).tenant(), {}
        for name in ("cut off", "current", "behind", "restarted"):
            host = Operator(server).host()
            service, _ = tenant.run(host)
            keys = tenant.post(f"/v1/services/{service['id']}/keys/batch", count=3)["items"]
            shops[name] = host, service["id"], [key["id"] for key in keys]
        assert evenwire("backup", file, "--state", old).returncode == 0
    new.mkdir()
    shutil.copy(old / "encryption-keys", new)
    shutil.rmtree(old)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE audit_log SET created_at = datetime(created_at, '-2 hours')")

    report = evenwire("restore", file, "--state", new).stderr
    assert "Held back 2 tokens, 4 host credentials, 12 keys" in report
    assert "evenwire held release --hosts" in report
    with ControlServer(new) as server:
        answer = Tenant(server, tenant.token, tenant.id).http.get("/v1/services")
        assert (refusal(answer), "restored" in answer.text) == ((401, "unauthenticated"), True)
        assert evenwire("held", "release", "--hosts", "--state", new).returncode == 0

        def connected(name):
            host = shops[name][0]
            return Host(Operator(server), host.token, host.id, host.name, host.image)

        def tell(name, revision, has, silent_s):
            _, service_id, keys = shops[name]
            body = {"revision": revision, "key_ids": [keys[n] for n in has], "silent_s": silent_s}
            ok(connected(name).http.put(f"/v1/agent/services/{service_id}/keys", json=body))

        def given(name):
            _, service_id, keys = shops[name]
            changes = connected(name).get(f"/v1/agent/services/{service_id}/keys")["changes"]
            return sorted(keys.index(one["key_id"]) for one in changes if one["key"])

        assert [given(name) for name in shops] == [[]] * 4
        tell("cut off", 3, [0, 1, 2], HOUR_S)
        assert given("cut off") == [0, 1, 2]
        tell("current", 4, [0, 2], 0)
        tell("behind", 2, [0, 1], HOUR_S)
        tell("restarted", 4, [1, 2], None)
        assert [given(name) for name in shops] == [[], [0, 2], [], []]
        listed = Operator(server).all(f"/v1/services/{shops['restarted'][1]}/keys")
        assert sorted(key["held"] for key in listed) == [False, True, True]

        held = json.loads(evenwire("held", "list", "--json", "--state", new).stdout)
        assert [one["kind"] for one in held].count("key") == 8
        with connected("behind").watch() as states:
            revision = next(states)["services"][0]["keys_revision"]
            assert evenwire("held", "release", "--all", "--state", new).returncode == 0
            assert next(states)["services"][0]["keys_revision"] == revision + 3
        assert [given(name) for name in shops] == [[0, 1, 2], [0, 2], [0, 1, 2], [1, 2]]
        Tenant(server, tenant.token, tenant.id).get("/v1/services")
