"""Reading many clusters at once."""

import json

from labkit import gleaner
from labkit.fleet import write_kubeconfig

# It notes how many of its kind are running as it starts and as it ends, and then fails.
PLUGIN = ("cd \"$0\"; touch running/$$; ls running | wc -l >>seen; sleep 0.2; ls running | wc -l >>seen; "
          "rm running/$$; exit 7")


def test_credential_plugins_run_together_but_only_a_few_at_once(tmp_path):
    (tmp_path / "running").mkdir()
    context = {"cluster": {"server": "https://127.0.0.1:1"},
               "user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
                                 "command": "/bin/sh", "args": ["-c", PLUGIN, str(tmp_path)]}}}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {f"c{i}": context for i in range(14)})
    report = json.loads(gleaner("model", "--kubeconfig", kubeconfig, "--all-contexts", "-o", "json", status=3).stdout)
    assert ["exited with status 7" in cluster["error"] for cluster in report["clusters"]] == [True] * 14
    assert 1 < max(map(int, (tmp_path / "seen").read_text().split())) <= 4
