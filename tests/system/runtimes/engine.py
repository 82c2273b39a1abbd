"""A stand-in for a container engine, and for its clients `docker`, `podman`, `sbx` and `kubectl`.

`engine.py serve SOCKET` runs inside a bubblewrap namespace. `engine.py TOOL FOLDER ARG...` accepts only the documented
flags of `TOOL exec`. As with the real ones, the process inside is not the client's child and outlives it.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path


def serve(path):
    def run(connection):
        _, fds, _, _ = socket.recv_fds(connection, 1, 3)
        request = json.loads(connection.makefile().readline())
        env = {"PATH": "/opt/bin:/usr/bin:/bin", "HOME": "/home/inside", **request["env"]}
        streams = dict(zip(("stdin", "stdout", "stderr"), fds, strict=True))
        streams |= {"user": int(request["user"])} if request.get("user") else {}
        try:
            process = subprocess.Popen(request["argv"], cwd=request["cwd"], env=env, start_new_session=True, **streams)
        except OSError as error:
            process = os.write(fds[2], f"OCI runtime exec failed: {error}\n".encode()) and None
        for fd in fds:
            os.close(fd)
        status = process.wait() if process else 126
        with connection:
            connection.send(bytes([status if status >= 0 else 128 - status]))

    with socket.create_server(path, family=socket.AF_UNIX) as server:
        while True:
            threading.Thread(target=run, args=(server.accept()[0],)).start()


def read_engine_line(tool, words):
    parser = argparse.ArgumentParser(f"{tool} exec")
    parser.add_argument("-i", "--interactive", action="store_true")
    parser.add_argument("-w", "--workdir", default="/")
    parser.add_argument("-e", "--env", action="append", default=[])
    parser.add_argument("-u", "--user")
    parser.add_argument("name")
    parser.add_argument("argv", nargs=argparse.REMAINDER)
    line = parser.parse_args(words)
    env = {name: os.environ[name] for name in line.env if name in os.environ}
    env |= dict(pair.split("=", 1) for pair in line.env if "=" in pair)
    return line.name, line.interactive, {"argv": line.argv, "cwd": line.workdir, "env": env, "user": line.user}


def read_kubectl_line(words):
    parser = argparse.ArgumentParser("kubectl exec")
    parser.add_argument("-i", "--stdin", action="store_true")
    parser.add_argument("-q", "--quiet", action="store_true")
    parser.add_argument("-n", "--namespace", default="default")
    parser.add_argument("-c", "--container", default="main")
    parser.add_argument("target")
    line = parser.parse_args(words[: words.index("--")])
    name = "box" if (line.namespace, line.target, line.container) == ("agents", "statefulset/box", "agent") else "none"
    return name, line.stdin, {"argv": words[words.index("--") + 1 :], "cwd": "/", "env": {}}


def enter(tool, folder, verb, *words):
    with Path(folder, "calls.jsonl").open("a") as log:
        log.write(json.dumps([tool, verb, *words]) + "\n")
    assert verb == "exec", verb
    name, interactive, request = read_kubectl_line(words) if tool == "kubectl" else read_engine_line(tool, words)
    with socket.socket(socket.AF_UNIX) as connection:
        os.chdir(folder)  # A socket's path is limited to about 100 bytes.
        if connection.connect_ex(name):
            sys.exit(f"Error response from daemon: No such container: {name}")
        socket.send_fds(connection, [b"."], [0 if interactive else os.open(os.devnull, os.O_RDONLY), 1, 2])
        connection.sendall(json.dumps(request).encode() + b"\n")
        sys.exit((connection.recv(1) or b"\x89")[0])


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "serve" else enter(*sys.argv[1:])
