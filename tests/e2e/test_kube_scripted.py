"""The API client against servers that misbehave on cue."""

import base64
import contextlib
import errno
import hashlib
import json
import os
import shutil
import subprocess

import pytest

from kube_driver import Driver, write_kubeconfig
from labkit import wait_until
from scripted_server import ScriptedServer, make_certificate

TOO_LARGE = "Too large resource version"
PODS = "/api/v1/pods"
EXEC_V1 = "client.authentication.k8s.io/v1"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    make_certificate(directory, "ca")
    make_certificate(directory, "stranger", "IP:127.0.0.1")
    make_certificate(directory, "server", "IP:127.0.0.1,DNS:api.test", "ca")
    make_certificate(directory, "alice", signer="ca")
    make_certificate(directory, "bob", signer="ca")
    return directory


@pytest.fixture
def server(pki):
    with ScriptedServer(pki / "server", pki / "ca.crt") as scripted:
        yield scripted


@pytest.fixture
def connect(server, pki, tmp_path):
    """Starts a client of `server`, with further settings for the kubeconfig's cluster and user."""
    with contextlib.ExitStack() as stack:
        def start(cluster=None, user=None, env=None):
            cluster = {"server": server.url, "certificate-authority": pki / "ca.crt", **(cluster or {})}
            config = write_kubeconfig(tmp_path / "config", cluster, user)
            return stack.enter_context(Driver(config, env={**os.environ, **(env or {})}))

        yield start


def exchange(driver, server, /, *reply, **options):
    """One call: the request as the server saw it, and the result."""
    call = driver.send("/x", **options)
    return server.take().reply(*reply), call.until("done")


def page(version, *names, **metadata):
    return {"kind": "PodList", "metadata": {"resourceVersion": version, **metadata},
            "items": [{"metadata": {"name": name}} for name in names]}


def event(kind, name, version):
    return {"type": kind, "object": {"metadata": {"name": name, "resourceVersion": version}}}


def status(code, reason="", message="", **details):
    return {"kind": "Status", "code": code, "reason": reason, "message": message, "details": details}


def watching(driver, server, **options):
    """An informer that has listed a and b at version 10, and its watch, not yet answered."""
    informer = driver.inform(PODS, **options)
    server.take().reply(200, page("10", "a", "b"))
    informer.until("live")
    watch = server.take()
    assert (watch.query["watch"], watch.query["resourceVersion"]) == ("true", "10")
    return informer, watch


def plugin(tmp_path, script, **settings):
    path = tmp_path / "plugin"
    path.write_text(f"#!/bin/sh\ncd {tmp_path}\necho >>runs\n{script}\n")
    path.chmod(0o755)
    return {"exec": {"apiVersion": EXEC_V1, "command": "./plugin", "interactiveMode": "Never", **settings}}


def grant(tmp_path, **fields):
    (tmp_path / "grant").write_text(json.dumps({"kind": "ExecCredential", "apiVersion": EXEC_V1, "status": fields}))


def runs(tmp_path):
    return len((tmp_path / "runs").read_text())


class TestTrust:
    @pytest.mark.parametrize("setting", ["another-ca", "system-cas", "another-name"])
    def test_an_unproven_server_gets_no_request(self, connect, server, pki, setting):
        cluster = {"another-ca": {"certificate-authority": pki / "stranger.crt"},
                   "system-cas": {"certificate-authority": None},
                   "another-name": {"tls-server-name": "other.test"}}[setting]
        result = connect(cluster, {"token": "secret"}).call()
        assert result["errno"] == errno.ECONNABORTED and "certificate" in result["message"]
        assert not server.exchanges

    def test_tls_server_name_changes_only_what_is_verified(self, connect, server):
        driver = connect({"server": f"{server.url}/prefix/", "tls-server-name": "api.test"})
        request, result = exchange(driver, server)
        assert (request.path, request.headers["Host"], result["errno"]) == ("/prefix/x", server.address, 0)

    def test_verification_can_be_switched_off(self, connect, server):
        driver = connect({"certificate-authority": None, "insecure-skip-tls-verify": True})
        assert exchange(driver, server)[1]["errno"] == 0

    def test_secrets_never_travel_in_the_clear(self, connect):
        with ScriptedServer() as plain:
            request, _ = exchange(connect({"server": plain.url}, {"token": "secret"}), plain)
            assert "Authorization" not in request.headers
            assert connect(user={"token": "secret"}).call(server=plain.url)["errno"] == errno.ECONNABORTED
            assert len(plain.exchanges) == 1

    def test_a_redirect_is_not_followed(self, connect, server):
        _, result = exchange(connect(), server, 302, b"", {"Location": f"{server.url}/elsewhere"})
        assert (result["status"], len(server.exchanges)) == (302, 1)

    def test_another_host_proves_itself_by_the_ca_or_a_pin(self, connect, pki):
        def pin(name):
            key = subprocess.check_output(["openssl", "pkey", "-in", pki / f"{name}.key", "-pubout", "-outform", "DER"])
            return "sha256//" + base64.b64encode(hashlib.sha256(key).digest()).decode()

        driver = connect(user={"token": "secret"})
        with ScriptedServer(pki / "stranger") as other:
            assert driver.call(server=other.url)["errno"] == errno.ECONNABORTED
            assert driver.call(server=other.url, server_pinned_key=pin("server"))["errno"] == errno.ECONNABORTED
            assert not other.exchanges
            request, result = exchange(driver, other, server=other.url, server_pinned_key=pin("stranger"))
            assert (request.headers["Authorization"], result["errno"]) == ("Bearer secret", 0)

    @pytest.mark.parametrize("source", ["proxy-url", "HTTPS_PROXY"])
    def test_a_proxy_gets_a_tunnel_request_and_no_token(self, connect, source):
        with ScriptedServer() as proxy:
            cluster = {"server": "https://api.test:6443", "proxy-url": proxy.url if source == "proxy-url" else None}
            proxy_url, bypass = (proxy.url, "") if source == "HTTPS_PROXY" else ("", "*")
            env = {"https_proxy": "", "HTTPS_PROXY": proxy_url, "no_proxy": bypass, "NO_PROXY": bypass}
            request, result = exchange(connect(cluster, {"token": "secret"}, env), proxy, 403, b"")
            assert (request.command, request.path) == ("CONNECT", "api.test:6443")
            assert "Authorization" not in request.headers
            assert (result["errno"], result["status"]) == (errno.ECONNABORTED, 0)  # not the API server's 403

    def test_the_environments_proxy_is_not_for_loopback(self, connect, server):
        with ScriptedServer() as proxy:
            driver = connect(env={"https_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
            assert exchange(driver, server)[1]["errno"] == 0


class TestCredentials:
    def test_a_token_file_rotates_and_survives_a_bad_read(self, connect, server, tmp_path):
        (tmp_path / "token").write_text("one\n")
        driver = connect(user={"tokenFile": "token"})
        for contents, sent in (("one\n", "one"), ("two\r\n", "two"), ("", "two"), ("a\nX-Evil: 1", "two")):
            assert exchange(driver, server)[1]["errno"] == 0
            (tmp_path / "token").write_text(contents)
            assert exchange(driver, server)[0].headers["Authorization"] == f"Bearer {sent}"

    def test_a_refused_certificate_is_read_again(self, connect, server, pki, tmp_path):
        def install(name):
            for suffix in ("crt", "key"):
                shutil.copy(pki / f"{name}.{suffix}", tmp_path / f"me.{suffix}")

        install("alice")
        call = connect(user={"client-certificate": "me.crt", "client-key": "me.key"}).send("/x")
        first = server.take()
        assert first.client_name() == "alice"
        install("bob")
        first.reply(401)
        second = server.take()
        assert second.client_name() == "bob"
        second.reply(401)
        assert call.until("done")["status"] == 401  # only once

    def test_basic_authentication_and_impersonation(self, connect, server):
        user = {"username": "u", "password": "p", "as": "jane", "as-groups": ["a", "b"],
                "as-user-extra": {"x.io/y": ["z"]}}
        headers = exchange(connect(user=user), server)[0].headers
        assert headers["Authorization"] == "Basic dTpw"
        assert (headers["Impersonate-User"], headers.get_all("Impersonate-Group")) == ("jane", ["a", "b"])
        assert headers["Impersonate-Extra-x.io%2Fy"] == "z"

    def test_a_plugin_runs_once_with_its_arguments_as_they_are(self, connect, server, pki, tmp_path):
        grant(tmp_path, token="t1")
        user = plugin(tmp_path, 'printf "%s\\n" "$1" "$HOME" "$KUBERNETES_EXEC_INFO" >saw; cat grant',
                      args=["$(id); a b"], env=[{"name": "HOME", "value": "here"}], provideClusterInfo=True)
        driver = connect(user=user)
        calls = [driver.send("/x") for _ in range(3)]
        assert [server.take().reply().headers["Authorization"] for _ in calls] == ["Bearer t1"] * 3
        argument, home, info = (tmp_path / "saw").read_text().splitlines()
        assert (argument, home, runs(tmp_path)) == ("$(id); a b", "here", 1)
        assert json.loads(info) == {"kind": "ExecCredential", "apiVersion": EXEC_V1, "spec": {
            "interactive": False, "cluster": {
                "server": server.url,
                "certificate-authority-data": base64.b64encode((pki / "ca.crt").read_bytes()).decode()}}}

    def test_a_plugin_runs_again_after_a_refusal_and_at_expiry(self, connect, server, pki, tmp_path):
        grant(tmp_path, token="t1")
        driver = connect(user=plugin(tmp_path, "cat grant"))
        call, first = driver.send("/x"), server.take()
        grant(tmp_path, token="t2", expirationTimestamp="2001-01-01T00:00:00Z")
        first.reply(401)
        assert server.take().reply().headers["Authorization"] == "Bearer t2"
        assert call.until("done")["errno"] == 0
        grant(tmp_path, clientCertificateData=(pki / "bob.crt").read_text(),
              clientKeyData=(pki / "bob.key").read_text())
        wait_until(lambda: "Authorization" not in exchange(driver, server)[0].headers, interval=0.2)
        assert server.exchanges[-1].client_name() == "bob"

    @pytest.mark.parametrize("script, settings, cause", [
        ("exit 3", {}, "exited with status 3"),
        ("echo hunter2", {}, "not JSON"),
        ("echo '{\"status\": {\"token\": \"hunter2\"}}'", {}, "not an ExecCredential"),
        ("exec yes hunter2", {}, "more than 1 MiB"),
        ("exec sleep 600", {}, "no credentials from the plugin"),
        ("", {"command": "./absent", "installHint": "Get it\x1b[2J"}, "No such file or directory. Get it?[2J"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ])
    def test_a_failing_plugin_is_named_and_its_output_is_not(self, connect, server, tmp_path, script, settings, cause):
        result = connect(user=plugin(tmp_path, script, **settings)).call(timeout_ms=200 if "sleep" in script else 0)
        assert cause in result["message"] and "hunter2" not in result["message"]
        assert not server.exchanges


class TestCalls:
    def test_retry_after_is_waited_for_only_on_request(self, connect, server):
        driver = connect()
        _, result = exchange(driver, server, 429, status(429, "TooManyRequests", retryAfterSeconds=7))
        assert (result["errno"], result["retry_after_s"]) == (errno.EAGAIN, 7)
        call = driver.send("/x", method="POST", body="{}", retries=1)
        first = server.take().reply(503, b"", {"Retry-After": "1"})
        second = server.take().reply(503, b"", {"Retry-After": "1"})
        assert second.arrived - first.arrived >= 1 and second.body == b"{}"
        assert call.until("done")["status"] == 503

    @pytest.mark.parametrize("body, message", [
        (status(500, message="a\nb\x1b[0m"), "a?b?[0m (HTTP 500)"),
        (status(500, message="x" + "é" * 1000), "x" + "é" * 199 + " (HTTP 500)"),
        (b"upstream is down\n", "upstream is down (HTTP 500)"),
        (b"<html>" + b"x" * 200_000, "HTTP 500"),
    ], ids=["controls", "long", "words", "html"])
    def test_a_refusal_becomes_one_printable_line(self, connect, server, body, message):
        assert exchange(connect(), server, 500, body)[1]["message"] == message

    def test_limits_of_size_and_time(self, connect, server):
        driver = connect()
        assert exchange(driver, server, 200, b"x" * 100, max_body_bytes=100)[1]["body"] == "x" * 100
        call = driver.send("/x", max_body_bytes=100)
        server.take().begin().write(b"x" * 101)
        assert call.until("done")["errno"] == errno.EFBIG
        assert driver.call(timeout_ms=100)["errno"] == errno.ETIMEDOUT

    def test_half_an_answer_is_no_answer(self, connect, server):
        call = connect().send("/x")
        server.take().begin().write(b"{").hang_up()
        assert call.until("done")["errno"] == errno.ECONNABORTED

    def test_nothing_follows_a_cancel(self, connect, server):
        driver = connect()
        call, request = driver.send("/x"), server.take()
        call.cancel()
        assert request.connection.recv(1) == b""
        assert exchange(driver, server)[1]["errno"] == 0 and call.events.empty()


class TestWatch:
    def test_events_split_anywhere_arrive_whole(self, connect, server):
        informer, watch = watching(connect(), server)
        watch.begin()
        for byte in json.dumps(event("ADDED", '}"é{', "11"), ensure_ascii=False).encode():
            watch.write(bytes([byte]))
        watch.write(json.dumps(event("DELETED", "a", "12")).encode() + json.dumps(event("BOOKMARK", "", "20")).encode())
        watch.end()
        assert server.take().query["resourceVersion"] == "20"
        informer.until("deleted")
        assert informer.objects == {"b", '}"é{'} and "stale" not in informer.kinds()

    @pytest.mark.parametrize("fault, cause", [
        (lambda watch: watch.reply(200, b""), "ended the watch at once"),
        (lambda watch: watch.reply(410, status(410, message="too old")), "too old (HTTP 410)"),
        (lambda watch: watch.begin().write({"type": "ERROR", "object": status(410, message="too old")}), "too old"),
        (lambda watch: watch.begin().write({"type": "ERROR", "object": status(504, message=TOO_LARGE)}), TOO_LARGE),
        (lambda watch: watch.begin().write(b"<html>"), "watch /api/v1/pods"),
        (lambda watch: watch.begin().write({"type": "ADDED", "object": {}}), "not a watch event"),
        (lambda watch: watch.begin(), "silent"),
        (lambda watch: None, "silent"),
    ], ids=["empty", "410", "error-410", "error-504", "html", "no-version", "silent", "no-headers"])
    def test_a_broken_watch_relists_and_drops_what_is_gone(self, connect, server, fault, cause):
        informer, watch = watching(connect(), server, silence_ms=1500 if cause == "silent" else 0)
        fault(watch)
        assert cause in informer.until("stale")["error"]
        assert informer.objects == {"a", "b"}
        relist = server.take().reply(200, page("30", "b", "c"))
        assert "watch" not in relist.query and "resourceVersion" not in relist.query
        informer.until("live")
        assert informer.objects == {"b", "c"}
        assert server.take().query["resourceVersion"] == "30"

    @pytest.mark.parametrize("ending", ["hang_up", "end"])
    def test_a_cut_watch_resumes_after_the_last_whole_event(self, connect, server, ending):
        informer, watch = watching(connect(), server)
        watch.begin().write(event("ADDED", "c", "11")).write(json.dumps(event("ADDED", "d", "12")).encode()[:-1])
        getattr(watch, ending)()
        informer.until("stale")
        assert server.take().begin().query["resourceVersion"] == "11"
        informer.until("live")
        assert informer.objects == {"a", "b", "c"}

    @pytest.mark.parametrize("fault", [
        lambda watch: watch.begin().write({"type": "ERROR", "object": status(500, message="oops")}),
        lambda watch: watch.reply(500, status(500)), lambda watch: watch.reply(502, b"<html>"),
        lambda watch: watch.reply(503), lambda watch: watch.reply(504, status(504, message="Timeout")),
    ], ids=["error-500", "500", "502", "503", "504"])
    def test_a_5xx_resumes_the_watch_after_a_pause(self, connect, server, fault):
        informer, watch = watching(connect(), server)
        fault(watch)
        informer.until("stale")
        again = server.take().begin()
        assert (again.query["watch"], again.query["resourceVersion"]) == ("true", watch.query["resourceVersion"])
        assert again.arrived - watch.arrived >= 0.12
        informer.until("live")
        assert informer.objects == {"a", "b"}

    def test_only_the_first_list_may_come_from_the_cache(self, connect, server):
        connect().inform(PODS, first_list_from_cache=1)
        assert server.take().reply(503).query["resourceVersion"] == "0"
        assert server.take().reply(200, page("10", "a")).query["resourceVersion"] == "0"
        server.take().reply(410, status(410))
        assert not {"resourceVersion", "watch"} & set(server.take().query)

    def test_failures_back_off_and_heed_retry_after(self, connect, server):
        informer = connect().inform(PODS)
        times = [server.take().reply(500).arrived for _ in range(3)]
        times.append(server.take().reply(200, page("1")).arrived)
        times.append(server.take().reply(429, b"", {"Retry-After": "1"}).arrived)
        assert all(after - before >= 0.12 * 2**i for i, (before, after) in enumerate(zip(times, times[1:4])))
        assert server.take().arrived - times[-1] >= 2
        assert informer.until("stale")["errors"] == 4

    def test_the_refusal_of_a_starting_server_is_soon_tried_again(self, connect, server):
        informer = connect().inform(PODS, absent_retry_ms=3_600_000)
        server.take().reply(403, status(403))
        server.take().reply(200, page("1"))
        informer.until("live")

    @pytest.mark.parametrize("answer", [
        (200, b""), (200, b"<html>"), (200, status(200)), (200, b"[]"), (200, {"items": []}),
        (200, json.dumps(page("30", "a")).encode()[:-1]), (404, b"no backend"), (403, status(403)),
    ], ids=["empty", "html", "status", "array", "no-kind", "cut", "404", "403"])
    def test_a_bad_list_is_not_an_empty_list(self, connect, server, answer):
        informer = connect().inform(PODS, list_only=1)
        server.take().reply(*answer)
        informer.until("forbidden" if answer[0] == 403 else "starting")
        assert "end" not in informer.kinds()

    def test_an_expired_page_starts_over_in_one_piece(self, connect, server):
        informer = connect().inform(PODS, page_size=1, field_selector="spec.nodeName=a&b #")
        first = server.take().reply(200, page("10", "a", **{"continue": "x+/="}))
        second = server.take().reply(410, status(410))
        whole = server.take().reply(200, page("11", "b"))
        assert first.query == {"fieldSelector": "spec.nodeName=a&b #", "limit": "1"}
        assert second.query == {**first.query, "continue": "x+/="} and "limit" not in whole.query
        informer.until("live")
        assert informer.kinds() == ["begin", "listed", "starting", "begin", "listed", "end", "live"]
        assert informer.objects == {"b"}

    def test_an_endless_object_is_refused(self, connect, server):
        informer, watch = watching(connect(), server)
        with pytest.raises(OSError):
            watch.begin().write(b'{"type": "')
            for _ in range(64):
                watch.write(b"x" * (1 << 20))
        informer.until("stale")
