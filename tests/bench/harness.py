"""Servers on loopback, measured commands, and Markdown tables."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ENV = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
TIMED_OUT = 124

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  include /etc/nginx/mime.types; sendfile on; tcp_nopush on; keepalive_requests 100000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  log_format sent '$status $bytes_sent $request_uri'; access_log access.log sent;
  # Without this header, LinkChecker keeps to ten requests a second.
  add_header LinkChecker allow always;
  # The Rust docs' robots.txt names a sitemap on the internet.
  server {{ listen 127.0.0.1:{port}; root {root}; location = /robots.txt {{ return 404; }} }}
}}
"""


@dataclass(frozen=True)
class Measure:
    """Seconds and megabytes. CPU time includes the children that the command waited for."""

    wall: float
    cpu: float
    memory: float
    code: int
    output: Path
    errors: str

    def text(self) -> str:
        return self.output.read_text(errors="replace")

    def cells(self) -> list[str]:
        more = "over " if self.code == TIMED_OUT else ""
        return [f"{more}{self.wall:.2f} s", f"{more}{self.cpu:.2f} s", f"{self.memory:.0f} MB"]


def measure(command: Sequence[str], folder: Path, patience: float = 7200) -> Measure:
    """Runs it in `folder`, which also takes its output."""
    print("running:", *command, file=sys.stderr, flush=True)
    handle, output = tempfile.mkstemp(dir=folder)
    usage = folder / "usage"
    limit = ["timeout", "--kill-after=2", str(patience)]
    with os.fdopen(handle, "wb") as out:
        started = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%U %S %M", "-o", str(usage), *limit, *command],
            cwd=folder,
            env=ENV,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.PIPE,
            check=False,
        )
        wall = time.perf_counter() - started
    user, system, kilobytes = map(float, usage.read_text().splitlines()[-1].split())
    code = TIMED_OUT if wall >= patience else done.returncode
    return Measure(wall, user + system, kilobytes / 1024, code, Path(output), done.stderr.decode(errors="replace"))


def median(runs: Sequence[Measure]) -> Measure:
    return sorted(runs, key=lambda run: run.wall)[len(runs) // 2]


def table(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]], *remarks: str) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in [heads, ["---"] * len(heads), *rows]]
    print(f"### {title}", "\n".join(lines), *remarks, "", sep="\n\n", end="", flush=True)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sitemend-bench-") as folder:
        yield Path(folder)


@contextmanager
def background(command: Sequence[str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENV) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


@dataclass(frozen=True)
class Served:
    origin: str
    folder: Path

    def take_log(self) -> list[tuple[int, int, str]]:
        """The status, bytes and path of each answer since the last call."""
        log = self.folder / "access.log"
        rows = [line.split(" ", 2) for line in log.read_text().splitlines()]
        log.write_text("")
        return [(int(status), int(sent), path) for status, sent, path in rows]


@contextmanager
def nginx(root: Path) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with scratch() as folder:
        (folder / "nginx.conf").write_text(NGINX.format(port=port, root=root))
        with background(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]) as server:
            # It writes its pid only once the port is its own.
            while not (folder / "nginx.pid").exists():
                if server.poll() is not None:
                    sys.exit(f"nginx does not start: {(folder / 'error.log').read_text()}")
                time.sleep(0.02)
            yield Served(f"http://127.0.0.1:{port}", folder)


@contextmanager
def generated(pages: int) -> Iterator[str]:
    """The origin of the rig's sites."""
    with background([os.environ["RIG"], "serve", str(pages)]) as server:
        assert server.stdout
        yield server.stdout.readline().strip()
