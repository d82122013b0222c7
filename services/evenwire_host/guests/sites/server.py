"""The command that serves a site: nginx and `gpace serve`, together in one sandbox."""

from pathlib import Path

from evenwire_host.core import programs, sandbox
from evenwire_host.guests.sites import media

READY = "ready"
SOCKET = "/run/site.sock"

# Nothing that a tenant wrote is in this text. `gpace serve` names each request's release, so a new
# release needs no reload. Errors are not logged, because their lines would name objects.
_CONFIG = r"""
daemon off;
master_process off;
pid /run/nginx.pid;
error_log stderr emerg;
events { worker_connections 4096; }
http {
    access_log off;
    server_tokens off;
    msie_padding off;
    absolute_redirect off;
    client_max_body_size 0;
    large_client_header_buffers 4 80k;
    output_buffers 2 128k;
    keepalive_requests 1000000;
    client_body_temp_path /run/body;
    TEMPORARY
    types_hash_max_size 4096;
    types_hash_bucket_size 128;
    types { TYPES }
    default_type application/octet-stream;

    # A file's time stands for its hash, so only the ETag that is made from it means anything.
    if_modified_since off;
    add_header Last-Modified "" always;

    map $http_evenwire_release $release {
        "~^[0-9a-f]{16}\z" /site/$http_evenwire_release;
        default /none;
    }
    map $uri $name { "~(?s)^(?<trimmed>.*?)/?\z" $trimmed; }

    server {
        listen unix:SOCKET backlog=4096;
        root $release/files;
        error_page 404 /404.html;
        if (!-d $release) { return 503; }

        location ~ /\z { try_files $name ${uri}index.html ${uri}index.htm @clean; }
        location / {
            # These skip try_files, so that nginx redirects a folder that has an index page.
            if (-f $request_filename/index.html) { break; }
            if (-f $request_filename/index.htm) { break; }
            try_files $uri @clean;
        }
        location @clean {
            root $release/clean;
            try_files $name.html =404;
        }
    }
}
"""
# nginx makes a folder for each of these modules at its start, but a build may lack any of them.
_MODULES = ("proxy", "fastcgi", "uwsgi", "scgi")

# The shell is the sandbox's first process, so both programs end as soon as either has.
_SERVE = f"""
cat > /run/nginx.conf
"$1" -e stderr -c /run/nginx.conf &
until [ -S {SOCKET} ]; do kill -0 $! 2> /dev/null && sleep 0.005 || exit; done
/gpace serve --ring "fd:$2" --upstream unix:{SOCKET} --releases /site &
echo {READY} && wait -n
"""
_TEST = 'cat > /run/nginx.conf && /gpace --version && "$1" -q -t -e stderr -c /run/nginx.conf'
# If the host runs out of memory, the kernel ends a site before HyPace or the agent.
_FIRST_TO_GO = "500"


class Server:
    """Its commands read `config` from their standard input."""

    def __init__(self) -> None:
        self._nginx = sandbox.system_program("nginx", "nginx")
        self._gpace = programs.find_program("gpace")
        self._choom = sandbox.system_program("choom", "util-linux")
        built = programs.run(["sh", "-c", '"$0" -V 2>&1', self._nginx]).decode(errors="replace")
        modules = (each for each in _MODULES if f"--without-http_{each}_module" not in built)
        temporary = " ".join(f"{each}_temp_path /run/{each};" for each in modules)
        types = " ".join(f'"{_field(kind)}" {end[1:]};' for end, kind in media.TYPES.items())
        config = _CONFIG.replace("SOCKET", SOCKET).replace("TEMPORARY", temporary)
        self.config = config.replace("TYPES", types).encode()

    def test(self) -> None:
        """Raise HostError unless this host can run it confined."""
        programs.run(self._confined(_TEST, "", {}), given=self.config)

    def command(self, releases: Path, ring_fd: int) -> list[str]:
        confined = self._confined(_SERVE, str(ring_fd), {"/site": releases})
        return [self._choom, "-n", _FIRST_TO_GO, "--", *confined]

    def _confined(self, script: str, argument: str, lent: dict[str, Path]) -> list[str]:
        words = ["bash", "--norc", "-c", script, "site", self._nginx, argument]
        return sandbox.command(words, {"/gpace": self._gpace, **lent})


def _field(media_type: str) -> str:
    """Pages and stylesheets state their own encodings. Plain text cannot."""
    is_plain = media_type in ("text/plain", "text/markdown", "text/x-rst")
    return f"{media_type}; charset=utf-8" if is_plain else media_type
