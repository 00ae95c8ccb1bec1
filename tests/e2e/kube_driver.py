"""The API client under test, through tests/drivers/kube_driver.c."""

import json
import queue
import subprocess
import threading
import time

from labkit import GLEANER
from labkit.tools import unavailable

DRIVER = GLEANER.parent / "tests/drivers/kube-driver"


def write_kubeconfig(path, cluster, user=None):
    path.write_text(json.dumps({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user or {}}]}, default=str))
    return path


class Task:
    """A call or an informer. `objects` is the cache that an informer's caller would hold."""

    def __init__(self, driver, number):
        self.driver, self.id = driver, number
        self.events = queue.Queue()
        self.objects, self._listed = set(), set()
        self.seen = []

    def next(self):
        try:
            event = self.events.get(timeout=60)
        except queue.Empty:
            raise AssertionError(f"no further event after {self.seen[-20:]}") from None
        self.seen.append(event)
        kind = event["event"]
        if kind == "begin":
            self._listed = set()
        elif kind == "end":
            self.objects &= self._listed
        elif kind == "deleted":
            self.objects.remove(event["name"])
        elif kind in ("listed", "added", "modified"):
            self.objects.add(event["name"])
            self._listed.add(event["name"])
        return event

    def until(self, kind, **fields):
        """The next event of that kind that has these fields."""
        deadline = time.monotonic() + 60
        while not {"event": kind, **fields}.items() <= (event := self.next()).items():
            assert time.monotonic() < deadline, f"no {kind} event after {self.seen[-20:]}"
        return event

    def kinds(self):
        return [event["event"] for event in self.seen]

    def cancel(self):
        self.driver.command(do="cancel", id=self.id)


class Driver:
    """Use in a with block, at whose end it must exit cleanly."""

    def __init__(self, *args, prefix=(), env=None):
        if not DRIVER.exists():
            unavailable(f"{DRIVER} is built only by `make sanitized`")
        self.process = subprocess.Popen([*prefix, DRIVER, *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, env=env)
        self.tasks = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            assert self.process.wait(60) == 0
        finally:
            self.process.kill()
            self._reader.join()
            self.process.stdout.close()

    def _read(self):
        for line in self.process.stdout:
            event = json.loads(line)
            self.tasks[event["id"]].events.put(event)

    def command(self, **fields):
        print(json.dumps(fields), file=self.process.stdin, flush=True)

    def _start(self, verb, path, options):
        self.tasks.append(Task(self, len(self.tasks)))
        self.command(do=verb, id=self.tasks[-1].id, path=path, **options)
        return self.tasks[-1]

    def send(self, path, **options):
        return self._start("send", path, options)

    def call(self, path="/version", **options):
        return self.send(path, **options).until("done")

    def inform(self, path, **options):
        return self._start("inform", path, options)
