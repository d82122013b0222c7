"""A control plane, a host and readers, each of which can be started from either release."""

import json
import shlex
import subprocess
from contextlib import contextmanager

import httpx

from evenwire.demo import site as sites
from evenwire.demo.processes import Processes
from evenwire_host.core import programs
from tests.support.control import Party
from tests.support.ports import free_port
from tests.support.servers import PATIENCE_S, environment


class Installation(Processes):
    """`release` is a folder of programs. A server that starts again keeps its address."""

    def __init__(self, folder, settings, site):
        super().__init__(folder)
        self.settings = settings
        self._upstream = sites.serve(self, site, sites.find_nginx())
        self.url, self._endpoint = f"http://127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"

    def run(self, release, line, env):
        result = subprocess.run(
            [release / "evenwire", *shlex.split(line)],
            env=environment(env),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def call(self, release, token, line):
        """Run a verb against the API, and return its answer."""
        env = {"EVENWIRE_URL": self.url, "EVENWIRE_TOKEN": token}
        return json.loads(self.run(release, f"{line} --json", env))

    def start_server(self, release):
        command = [f"{release}/evenwire", "serve", "--json"]
        command += ["--listen", self.url.removeprefix("http://")]
        self.server = self.start("The server", command, self.settings)
        self.server.ready_line()

    def stop_server(self):
        programs.stop(self.server.process)
        assert '"level": "error"' not in self.server.log.read_text()

    def start_host(self, release, join_token=""):
        command = [f"{release}/evenwire", "host", "run", "--json", "--name", "host-1"]
        command += ["--state", str(self.folder / "host"), "--url", self.url]
        command += ["--listen", self._endpoint, "--probe-seconds", "0.1", "--report-seconds", "0.2"]
        command += [f"--image={name}={self._upstream}" for name in ("shop", "spare")]
        self.agent = self.start("The agent", command, {"EVENWIRE_JOIN_TOKEN": join_token})
        self.host_id = json.loads(self.agent.ready_line())["host_id"]

    def stop_host(self):
        programs.stop(self.agent.process)
        assert self.agent.process.returncode == 0, self.agent.log.read_text()

    @contextmanager
    def reader(self, release, config):
        """Yield the URL of a `gpace connect` that knows only its config."""
        command = [f"{release}/gpace", "connect", "--config", config, "--listen", "127.0.0.1:0"]
        reader = self.start("The reader", command)
        yield "http://" + reader.ready_line().removeprefix("listening on ")
        programs.stop(reader.process)

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return self.enter_context(
            httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE_S, trust_env=False)
        )

    def party(self, token):
        return Party(self, token)
