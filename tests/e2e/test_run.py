"""`gleaner run` as a stand-in for its command: status, signals, terminal. test_run_cgroup.py has the rest."""

import grp
import os
import pty
import pwd
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from e2e.holding import slice_ns
from labkit import GLEANER, gleaner, require_root, wait_until
from labkit.tools import run

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.fixture(scope="module")
def public_copy():
    """The binary where any user can run it."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield shutil.copy(GLEANER, directory)


@pytest.fixture(params=["root", "nobody"])
def run_as(request, public_copy):
    """Runs `gleaner run` to the end, with and without the right to make a cgroup."""
    require_root()
    who = NOBODY if request.param == "nobody" else {}
    return lambda *args, **options: run([public_copy, "run", "--quiet", *args], cwd="/", **who, **options)


@pytest.fixture
def start():
    """Starts a shell script under `gleaner run`, and returns once it has printed a line."""
    started = []

    def start(script):
        started.append(subprocess.Popen([GLEANER, "run", "--", "sh", "-c", script], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, process_group=0))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.terminate()
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=60)


def test_streams_arguments_and_status_pass_through(run_as):
    done = run_as("sh", "-c", 'cat; printf "[%s]" "$@"; echo oops >&2; exit 42', "sh", "a b", "", "--help", "$(x)",
                  input="in", status=42)
    assert (done.stdout, done.stderr) == ("in[a b][][--help][$(x)]", "oops\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGPIPE, signal.SIGSEGV])
def test_dies_of_the_signal_that_killed_the_command(number):
    gleaner("run", "sh", "-c", f"ulimit -c 0; kill -{number} $$", status=-number)


@pytest.mark.parametrize("args, status, message", [
    ([], 125, "no command"),
    (["--confg", "x", "true"], 125, "--config"),
    (["--config", "/no/such.yaml", "true"], 125, "/no/such.yaml"),
    (["--user", "no-such-user", "true"], 125, 'there is no user "no-such-user"'),
    (["--user", "", "true"], 125, 'there is no user ""'),
    (["--user", "4294967295:0", "true"], 125, "there is no user"),
    (["--user", "54321", "true"], 125, "name a group too"),
    (["--user", "root:no-such-group", "true"], 125, 'there is no group "no-such-group"'),
    (["--memory", "2GB", "true"], 125, "such as 512Mi"),
    (["--memory", "512m", "true"], 125, "less than 1Mi"),
    (["--memory", "-1Gi", "true"], 125, "less than 1Mi"),
    (["--pid", "0"], 125, "not the id of one process"),
    (["--pid", "12 13"], 125, "not the id of one process"),
    (["--release", "true"], 125, "only one of"),
    (["--release", "--user", "nobody"], 125, "--user needs a command"),
    (["/etc/passwd"], 126, "Permission denied"),
    (["no-such\x1b[2J"], 127, "no-such?[2J: No such file"),
])
def test_own_failures_exit_as_env_does(args, status, message):
    assert message in gleaner("run", *args, status=status, env={**os.environ, "PATH": "/usr/bin"}).stderr


@pytest.mark.parametrize("text, message", [
    ("gleaner: {runStopMemoryPercnt: 5}", "runStopMemoryPercent"),
    ("resourceUsedThresholdWithBE: {cpuSuppressPolicy: cpuset}", "adaptive or cfsQuota"),
])
def test_a_bad_config_starts_nothing(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    done = gleaner("run", "--config", tmp_path / "config", "echo", "ran", status=125)
    assert message in done.stderr and not done.stdout


def test_the_command_gets_our_signal_settings_and_no_descriptor_of_ours():
    def unusual():
        for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for command in (["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        for prepare in (None, unusual):
            assert gleaner("run", *command, preexec_fn=prepare).stdout == run(command, preexec_fn=prepare).stdout


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "WINCH"])
def test_signals_reach_the_command(start, name):
    process, _ = start(f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.02; done")
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(60) == 7


def test_stopping_and_continuing_take_the_command_along(start):
    process, pid = start("echo $$; read line; exit 3")
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: state(pid) == state(process.pid) == "T", "both to stop")
    process.send_signal(signal.SIGCONT)
    process.stdin.write("go\n")
    process.stdin.flush()
    assert process.wait(60) == 3


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self):
        self.fd, inner = pty.openpty()
        self.shell = subprocess.Popen(["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"], stdin=inner,
                                      stdout=inner, stderr=inner, env={**os.environ, "HISTFILE": "/dev/null"})
        os.close(inner)
        self.screen = ""

    def shows(self, text):
        while select.select([self.fd], [], [], 0)[0]:
            self.screen += os.read(self.fd, 4096).decode()
        if text not in self.screen:
            raise LookupError(self.screen)
        self.screen = self.screen.partition(text)[2]
        return True

    def type(self, keys, expect):
        os.write(self.fd, keys.encode())
        wait_until(lambda: self.shows(expect), repr(expect))


COUNT_INTERRUPTS = """
import signal, sys
seen = []
signal.signal(signal.SIGINT, lambda *_: (seen.append(1), print("interrupt", len(seen))))
print("terminal:", sys.stdin.isatty())
input()
print("total", len(seen))
sys.exit(5)
"""


def test_on_a_terminal_ctrl_c_arrives_once_and_ctrl_z_and_fg_work(tmp_path):
    (tmp_path / "count.py").write_text(COUNT_INTERRUPTS)
    terminal = Terminal()
    try:
        terminal.type(f"{GLEANER} run -- /usr/bin/python3 -u {tmp_path}/count.py\n", "terminal: True")
        terminal.type("\x03", "interrupt 1")
        terminal.type("\x1a", "Stopped")
        terminal.type('fg; echo "status $?"\n\n', "total 1")
        terminal.type("", "status 5")
    finally:
        os.close(terminal.fd)
        terminal.shell.wait(60)


def test_what_the_command_leaves_running_is_stopped(run_as):
    done = run_as("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!")
    assert "stopping 1 process that the command left running" in done.stderr
    assert not is_alive(int(done.stdout))


def test_a_filter_of_the_calling_shell_is_not_taken_for_a_leftover():
    done = run(["bash", "-c", 'exec "$0" run echo hello > >(tr a-z A-Z)', GLEANER])
    assert (done.stdout, done.stderr) == ("HELLO\n", "")


def test_an_ordinary_user_gets_sched_idle_and_is_told(public_copy):
    require_root()
    done = run([public_copy, "run", "sh", "-c", "chrt -p $$; cat /proc/self/oom_score_adj"], cwd="/", **NOBODY)
    assert "SCHED_IDLE" in done.stdout and done.stdout.endswith("\n1000\n")
    assert "Permission denied; running with SCHED_IDLE alone" in done.stderr
    with subprocess.Popen([public_copy, "run", "sh", "-c", "echo $$; cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, cwd="/", **NOBODY) as waiting:
        pid = int(waiting.stdout.readline())
        assert slice_ns(pid) == slice_ns(0), "the short slice would put it ahead of services in its cgroup"


def test_the_command_has_the_idle_io_priority_unless_that_is_turned_off(run_as):
    assert run_as("ionice").stdout == "idle\n"
    assert run_as("--idle-io=false", "ionice").stdout == run(["ionice"]).stdout != "idle\n"


def test_user_gives_the_ids_groups_and_environment_and_no_way_back(tmp_path):
    require_root()
    (tmp_path / "group").write_text(Path("/etc/group").read_text() + "builders:x:54321:nobody\n")
    with_group = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', tmp_path / "group"]
    script = "grep -E '^(Uid|Gid|Groups|CapPrm|CapEff):' /proc/self/status; env; cat /proc/self/cgroup"
    lines = [" ".join(line.split()) for line in run(
        [*with_group, GLEANER, "run", "--user", "nobody", "sh", "-c", script], cwd="/", extra_groups=[0, 4],
        env={**os.environ, "XDG_RUNTIME_DIR": "/run/user/0", "KEPT": "yes"}).stdout.splitlines()]
    nobody = pwd.getpwnam("nobody")
    assert {"Uid:" + f" {nobody.pw_uid}" * 4, "Gid:" + f" {nobody.pw_gid}" * 4, f"Groups: 54321 {nobody.pw_gid}",
            f"CapPrm: {0:016}", f"CapEff: {0:016}", f"HOME={nobody.pw_dir}", f"SHELL={nobody.pw_shell}",
            "USER=nobody", "LOGNAME=nobody", "KEPT=yes"} <= set(lines)
    assert not any(line.startswith("XDG_RUNTIME_DIR") for line in lines)
    assert any("gleaner-run-" in line for line in lines)


@pytest.mark.parametrize("user, ids", [("54321:54322", "54321 54322"), ("65534:daemon", "65534 {daemon}")])
def test_user_takes_numbers_and_a_group(user, ids):
    require_root()
    done = gleaner("run", "--user", user, "sh", "-c", "echo $(id -u) $(id -G)", cwd="/")
    assert done.stdout.strip() == ids.format(daemon=grp.getgrnam("daemon").gr_gid)


def test_a_command_of_another_user_dies_with_gleaner():
    require_root()
    with subprocess.Popen([GLEANER, "run", "--user", "nobody", "sh", "-c", "echo $$; exec sleep 600"], cwd="/",
                          stdout=subprocess.PIPE) as process:
        command = os.pidfd_open(int(process.stdout.readline()))
        process.kill()
    assert select.select([command], [], [], 60)[0]
    os.close(command)
    gleaner("run", "--release")


@pytest.mark.parametrize("args, message", [
    (["--user", "root", "true"], "only root can"),
    (["--memory", "1Gi", "true"], "--memory needs a cgroup"),
    (["--release"], "need root"),
])
def test_what_needs_root_is_refused_without_it(public_copy, args, message):
    require_root()
    assert message in run([public_copy, "run", *args], cwd="/", status=125, **NOBODY).stderr
