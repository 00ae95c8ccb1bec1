"""Two real clusters for the tests of `gleaner place --apply`."""

import json

from labkit import wait_until
from labkit.fleet import admin, write_kubeconfig
from placing import as_list, machine


class Members:
    """The contexts member1 and member2, in a namespace of the test's own, and `down`, which nothing answers for."""

    def __init__(self, labs, kubeconfig):
        self.labs, self.kubeconfig = labs, kubeconfig
        self.namespace = labs[0].new_namespace()
        labs[1].create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        wait_until(lambda: labs[1].get(f"/api/v1/namespaces/{self.namespace}/serviceaccounts/default"))
        write_kubeconfig(kubeconfig, {"member1": admin(labs[0]), "member2": admin(labs[1]),
                                      "down": admin(labs[0]) | {"cluster": {"server": "https://127.0.0.1:1"}}})
        config = json.loads(kubeconfig.read_text())
        for context in config["contexts"]:
            context["context"]["namespace"] = self.namespace
        kubeconfig.write_text(json.dumps(config))

    def add_nodes(self, *cpus):
        for lab, cpu in zip(self.labs, cpus):
            lab.create(machine("n", cpu))

    def run(self, *args, **options):
        return self.labs[0].gleaner(*args, "--kubeconfig", self.kubeconfig, "--context=member1", "--context=member2",
                                    **options)

    def report(self, *args, **options):
        return json.loads(self.run(*args, "-o", "json", **options).stdout)

    def apply(self, objects, *args, **options):
        return self.report("place", "-f-", "--apply", "--wait=60s", *args, input=as_list(*objects), **options)

    def refusal(self, objects, *args, status=2):
        return self.run("place", "-f-", "--apply", *args, input=as_list(*objects), status=status).stderr

    def path(self, obj):
        return f"{self.labs[0].collection(obj, self.namespace)}/{obj['metadata']['name']}"

    def field(self, obj, *keys):
        """In each cluster; None where the object is absent."""
        values = [lab.get(self.path(obj)) for lab in self.labs]
        for key in keys:
            values = [value and value.get(key) for value in values]
        return values

    def bound(self):
        return [len(lab.items(f"/api/v1/namespaces/{self.namespace}/pods", fieldSelector="spec.nodeName!="))
                for lab in self.labs]


def results(report):
    return [(step["cluster"], step["kind"], step["result"]) for step in report["steps"]]
