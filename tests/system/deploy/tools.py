"""Runs the deployments' own tools, with none of this machine's settings."""

import os
import shutil
import subprocess

PACKAGES = {
    "docker-compose": "docker-compose from conda-forge",
    "etcd": "etcd from conda-forge",
    "gitea": "gitea from conda-forge",
    "kube-apiserver": "kubernetes-server from conda-forge",
    "kubectl": "kubernetes-client from conda-forge",
    "openssl": "openssl",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "systemd-analyze": "systemd",
    "visudo": "sudo",
}


def find(name):
    """DEPLOY_TOOLS names a folder to look in first."""
    path = os.pathsep.join(filter(None, [os.environ.get("DEPLOY_TOOLS"), os.environ["PATH"], "/usr/sbin"]))
    found = shutil.which(name, path=path)
    assert found, f"{name} is missing. Install {PACKAGES[name]}."
    return found


def attempt(folder, name, *words, text=""):
    env = {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    options = {"input": text, "capture_output": True, "text": True, "timeout": 60}
    return subprocess.run([find(name), *words], cwd=folder, env=env, **options)


def run(folder, name, *words, text=""):
    """It must succeed without a warning."""
    done = attempt(folder, name, *words, text=text)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout
