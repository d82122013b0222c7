"""What a client is told when `gpace connect` cannot work."""

import re
import socket
import subprocess

import pytest

from evenwire_host.core.programs import find_program
from tests.support.servers import PATIENCE_S


@pytest.fixture(scope="module")
def shop(shared_cloud):
    return shared_cloud.shop()


def refusal(config, listen="127.0.0.1:0"):
    command = [find_program("gpace"), "connect", "--config", config, "--listen", listen]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    return message


def test_a_wrong_key_gets_one_message_and_opens_no_tunnel(shop, tmp_path):
    wrong = tmp_path / "wrong.conf"
    wrong.touch(0o600)
    wrong.write_text(re.sub("(?m)^key = .*", f"key = {'0' * 64}", shop.config.read_text()))
    assert "key" in refusal(wrong)
    assert shop.agent.usage(shop.service.id)["counters"]["wire_bytes_out"] == 0


def test_a_busy_port_gets_one_message(shop):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        message = refusal(shop.config, address)
    assert address in message
    assert "in use" in message
