"""A running `gleaner agent`."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cluster import Lab
from .metrics import Metrics
from .tools import PATIENCE, Json, wait_until


def free_address(lab: Lab) -> str:
    """A loopback HOST:PORT on the lab's network that nothing listens on."""
    with lab.network(), socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def write_config(path: Path, config: Json | str) -> None:
    """Replaces the file in one step, as a ConfigMap update does."""
    draft = path.with_suffix(".new")
    draft.write_text(config if isinstance(config, str) else json.dumps(config))
    draft.replace(path)


class Agent:
    """Made by Node.start_agent()."""

    def __init__(self, lab: Lab, argv: Sequence[str], directory: Path, config: Json | str,
                 env: Mapping[str, str]) -> None:
        self.lab = lab
        self.address = free_address(lab)
        self.config_path = directory / "config.yaml"
        self.log_path = directory / "log"
        self.configure(config)
        with self.log_path.open("w") as log, lab.network():
            self.process = subprocess.Popen([*argv, "--listen", self.address, "--config", str(self.config_path)],
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        self._forks = argv[0].endswith("kubelab")
        self._ended = False

    @property
    def pid(self) -> int:
        """The agent's own process, as this one sees it."""
        pid = self.process.pid
        if not self._forks:
            return pid
        wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "nsenter\n", "the agent's process")
        return int(wait_until(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text(), "the agent's process"))

    def configure(self, config: Json | str) -> None:
        write_config(self.config_path, config)

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def assert_running(self) -> None:
        assert self.process.poll() is None, f"the agent exited {self.process.returncode}:\n{self.log()}"

    def http(self, path: str) -> tuple[int, str]:
        self.assert_running()
        return self.lab.http(self.address, path)

    def metrics(self, path: str = "/metrics") -> Metrics:
        status, body = self.http(path)
        assert status == 200, f"{path}: {status} {body}"
        return Metrics(body)

    def wait_ready(self) -> None:
        def ready() -> bool:
            status, body = self.http("/readyz")
            if status != 200:
                raise LookupError(body)
            return True

        wait_until(ready, "/readyz")

    def wait_log(self, text: str) -> None:
        def logged() -> bool:
            if text in self.log():
                return True
            self.assert_running()
            return False

        wait_until(logged, f"{text!r} in the agent's log")

    def _end(self, number: signal.Signals) -> int:
        self._ended = True
        self.assert_running()
        os.kill(self.pid, number)
        try:
            return self.process.wait(60 * PATIENCE)
        except subprocess.TimeoutExpired:
            os.kill(self.pid, signal.SIGKILL)
            raise

    def stop(self) -> None:
        """SIGTERM, which must end in exit status 0. Fails too if the agent had died unasked."""
        if not self._ended:
            status = self._end(signal.SIGTERM)
            assert status == 0, f"the agent exited {status} on SIGTERM:\n{self.log()}"

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def wait_exit(self) -> int:
        """For an agent that is expected to exit by itself."""
        status = self.process.wait(60 * PATIENCE)
        self._ended = True
        return status
