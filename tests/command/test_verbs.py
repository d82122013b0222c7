"""What all verbs share: output, secrets, waiting and exit codes."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from evenwire.errors import ExitCode
from tests.support.command import Command
from tests.support.servers import free_port


def test_a_table_has_a_row_for_each_item_and_json_has_every_page(tenant):
    tenant("services create shop --endpoint shop.example.com:4790")
    tenant("keys create-many shop --count 1200 --output keys.jsonl")
    issued = [json.loads(line) for line in Path("keys.jsonl").read_text().splitlines()]
    table = tenant.run("keys list shop")
    assert {key["id"] for key in tenant("keys list shop")} == {key["id"] for key in issued}
    assert len({key["config"] for key in issued}) == 1200
    assert len(table.out.splitlines()) == 2 + 1000
    assert "first 1,000" in table.err


def test_a_narrow_terminal_folds_no_id(tenant, monkeypatch):
    service = tenant("services create shop --endpoint a-long-name.shop.example.com:4790")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for width, lines_with_both in ((60, 0), (120, 1)):
        monkeypatch.setenv("COLUMNS", str(width))
        lines = [
            line for line in tenant.text("services list").splitlines() if service["id"] in line
        ]
        assert (len(lines), sum("shop" in line for line in lines)) == (1, lines_with_both)


def test_an_empty_list_is_still_json(tenant):
    assert tenant("services list") == []


def test_a_name_cannot_drive_the_terminal(tenant, site):
    (site / "[red]\x1bc:smile:").write_bytes(b"")
    corpus = tenant("corpora upload site --wait")
    clustering = tenant(f"clusterings create {corpus['id']} --min-size 8 --wait")
    table = tenant.text(f"clusterings assignments {clustering['id']}")
    assert "[red]\\x1bc:smile:" in table
    assert "\x1b" not in table


def test_a_key_goes_to_a_private_file_that_is_never_overwritten(tenant):
    tenant("services create shop --endpoint shop.example.com:4790")
    shown = tenant("keys create shop --output alice.conf")
    config = Path("alice.conf").read_text()
    assert Path("alice.conf").stat().st_mode & 0o777 == 0o600
    assert (shown["id"] in config, "config" in shown) == (True, False)
    assert "exists" in tenant.fails("keys create shop --output alice.conf")
    assert "No such file" in tenant.fails("keys create shop --output missing/bob.conf")
    assert (Path("alice.conf").read_text(), len(tenant("keys list shop"))) == (config, 1)


def test_a_refused_key_leaves_no_file(tenant):
    tenant("services create unplaced")
    assert "endpoint" in tenant.fails("keys create unplaced --output alice.conf")
    assert not Path("alice.conf").exists()


def test_a_printed_token_can_be_used_from_a_file(tenant):
    Path("token").write_text(tenant.text("tokens create --role billing"))
    assert tenant("identity --token-file token")["role"] == "billing"


def test_a_failed_download_leaves_the_earlier_file(tenant):
    Path("kept.csv").write_text("earlier")
    tenant.fails("clusterings assignments clu_missing --csv kept.csv", ExitCode.NOT_FOUND)
    assert Path("kept.csv").read_text() == "earlier"


def test_an_operator_acts_for_a_tenant_by_name(operator, tenant, cloud):
    name = operator(f"tenants show {cloud.tenant_id}")["name"]
    made = operator(f"services create shop --tenant {name}")
    assert tenant("services list") == [made]


def test_waiting_ends_at_the_timeout_and_the_work_goes_on(tenant, site):
    message = tenant.fails("corpora upload site --wait --timeout 0", ExitCode.TRY_LATER)
    (job,) = tenant("jobs list")
    assert job["id"] in message
    assert tenant(f"jobs show {job['id']} --wait")["state"] == "succeeded"


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("tenants list", ExitCode.DENIED, "forbidden"),
        ("services show nothing", ExitCode.NOT_FOUND, "'nothing'"),
        ("services show 'no such/thing'", ExitCode.NOT_FOUND, "no such/thing"),
        ("corpora show ..", ExitCode.FAILED, "only dots"),
        ("services create shop --cell-size 3", ExitCode.FAILED, "cell_size"),
        ("identity --token-file missing", ExitCode.FAILED, "missing: No such file"),
        ("identity --url localhost:8470", ExitCode.FAILED, "is not a URL"),
        ("identity --ca-file missing.pem", ExitCode.FAILED, "CA certificates"),
    ],
)
def test_a_failure_is_one_message_and_an_exit_code(tenant, line, code, cause):
    assert cause in tenant.fails(f"{line} --json", code)


def test_a_bad_token_is_refused_and_not_repeated(tenant):
    assert "wrong" not in tenant.using("wrong").fails("identity", ExitCode.DENIED)
    assert "secret" not in tenant.using("secret\nline").fails("identity")


def test_an_api_that_is_not_there_is_worth_trying_later(capsys):
    url = f"http://127.0.0.1:{free_port()}"
    assert url in Command(capsys, url, "token").fails("identity", ExitCode.TRY_LATER)


def test_the_version_is_that_of_the_installed_package(tenant):
    assert tenant.text("--version") == f"evenwire {version('evenwire')}\n"


def test_a_verb_loads_no_server_and_no_numpy():
    script = "import sys; from evenwire import cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "fastapi", "sqlalchemy", "celery", "sklearn"}.isdisjoint(loaded)
