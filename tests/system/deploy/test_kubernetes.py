"""The manifests against a real API server on loopback. It has no nodes, so no pod runs."""

import json
import subprocess
import time
from contextlib import ExitStack
from functools import partial

import pytest

from sidekicks_bridge.runtimes.exec_commands import exec_command
from tests.support.postgres import free_port
from tests.system.deploy.test_files import configuration
from tests.system.deploy.tools import attempt, find, run

BRIDGE = "system:serviceaccount:sidekicks:bridge"


def start(stack, folder, name, flags):
    log = stack.enter_context((folder / f"{name}.log").open("w"))
    words = [f"--{flag}={value}" for flag, value in flags.items()]
    process = subprocess.Popen([find(name), *words], cwd=folder, env={}, stdout=log, stderr=log)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def write_kubeconfig(folder, port, user):
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "certs/apiserver.crt")}
    parts = {"cluster": cluster, "user": user, "context": {"cluster": "it", "user": "it", "namespace": "sidekicks"}}
    lists = {f"{kind}s": [{"name": "it", kind: value}] for kind, value in parts.items()}
    (folder / "kubeconfig").write_text(json.dumps({"current-context": "it", **lists}))


@pytest.fixture
def cluster(tmp_path):
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = {"listen-client-urls": client, "advertise-client-urls": client, "listen-peer-urls": peer}
    assert attempt(tmp_path, "openssl", "genrsa", "-out", "accounts.key", "2048").returncode == 0
    (tmp_path / "tokens").write_text("test-admin,admin,1,system:masters\n")
    flags = {
        "etcd-servers": client,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": (port := free_port()),
        "cert-dir": "certs",
        "token-auth-file": "tokens",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.0.0.0/24",
        "service-account-issuer": "test",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
    }
    write_kubeconfig(tmp_path, port, {"token": "test-admin"})
    with ExitStack() as stack:
        start(stack, tmp_path, "etcd", etcd | {"unsafe-no-fsync": "true"})
        server = start(stack, tmp_path, "kube-apiserver", flags)
        while attempt(tmp_path, "kubectl", "get", "--raw", "/readyz").returncode:  # The test's time limit ends it.
            assert server.poll() is None, (tmp_path / "kube-apiserver.log").read_text()[-3000:]
            time.sleep(1)
        yield tmp_path


def test_the_server_takes_the_manifests_and_lets_the_bridge_enter_only_its_agent(cluster, deploy, monkeypatch):
    kubectl = partial(run, cluster, "kubectl")
    manifests = kubectl("kustomize", deploy / "kubernetes")
    kubectl("apply", "-f", deploy / "kubernetes/namespace.yaml")
    kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-", text=manifests)
    kubectl("apply", "-f", "-", text=manifests)

    kubectl("create", "serviceaccount", "default")  # No controller runs, so this and the pods are made here.
    sets = json.loads(kubectl("get", "statefulsets", "-o", "json"))["items"]
    assert {one["metadata"]["name"]: one["spec"]["replicas"] for one in sets} == {
        "bridge": 1,
        "coder": 1,
        "postgres": 1,
    }
    for one in sets:
        pod, name = one["spec"]["template"], f"{one['metadata']['name']}-0"
        claims = (claim["metadata"]["name"] for claim in one["spec"]["volumeClaimTemplates"])
        pod["spec"]["volumes"] += [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        pod |= {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}
        assert ("kube-api-access" in kubectl("create", "-o", "json", "-f", "-", text=json.dumps(pod))) == (
            name == "bridge-0"
        )

    words = exec_command(configuration(deploy, "kubernetes", monkeypatch).agents["coder"].place, None)[1:]
    assert "does not have a host assigned" in attempt(cluster, "kubectl", "--as", BRIDGE, *words).stderr
    for asked in (
        "create pods/postgres-0 --subresource=exec",
        "create pods/bridge-0 --subresource=exec",
        "list pods",
        "create pods",
        "delete pods/coder-0",
        "get secrets",
    ):
        assert attempt(cluster, "kubectl", "auth", "can-i", "--as", BRIDGE, *asked.split()).stdout == "no\n", asked
