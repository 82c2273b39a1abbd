import pytest

from sidekicks_bridge.config.location import AgentLocation

BOXED = "    runtime: {type: container, container: box, workspacePath: /workspace}"


def settings(text):
    return f"agents:\n  coder: {{{text}}}"


@pytest.mark.parametrize(
    ("own", "sidekicks", "words"),
    [
        ("remote: {}", "", "either ssh or kubernetes"),
        ("remote: {ssh: a, kubernetes: {target: b}}", "", "either ssh or kubernetes"),
        ("remote: {ssh: -oProxyCommand=x}", "", "does not begin with -"),
        ("remote: {ssh: a, workspacePath: work}", "", "absolute"),
        ("remote: {ssh: a}", BOXED, "remote: does not go with"),
        ("remote: {ssh: a}, runAs: b", "", "runAs: does not go with"),
        ("hostLauncher: true", "", "hostLauncher: does not go with"),
        ("engine: podman", "", "engine: does not go with"),
        ("", "    runtime: {type: sbx, sandbox: -t}", "begins with -"),
        ("runAs: b", "    env: {a.b: c}", "cannot be set through a shell"),
        ("isolation: worktree, setup: [./go]", BOXED, "./go could be a path here or in box"),
        ("remote: {ssh: a}", "    afterStop: [bin/x]", "bin/x could be a path here or in a"),
        ("maxMemory: 500", "", "with its unit"),
        ("maxMemory: 0MB", "", "with its unit"),
    ],
)
def test_what_does_not_fit_a_place_is_refused(files, own, sidekicks, words):
    files.add(bridge=settings(own), sidekicks=sidekicks)
    assert words in files.problem()


def test_a_relative_command_in_a_container_must_be_marked_as_a_launcher(files):
    files.write("sidekicks.yaml", f"version: 1\nagents:\n  - name: coder\n    command: ./enter.sh\n{BOXED}")
    assert "hostLauncher: true" in files.problem()
    files.write("bridge.yaml", files.bridge.read_text() + settings("hostLauncher: true"))
    assert files.load().agents["coder"].place == AgentLocation("container", "box", entered_by_command=True)


def test_a_channels_workspace_moves_with_the_one_that_holds_it(files, tmp_path):
    for folder in (files.folder / "web", tmp_path / "other"):
        folder.mkdir()
    channels = f"{BOXED}\nchannels: [{{name: a}}, {{name: b}}]"
    files.add(bridge=settings("workspaces: {a: web, b: ../other}"), sidekicks=channels)
    coder = files.load().agents["coder"]
    assert [str(coder.workspace_for(name)) for name in "abc"] == ["/workspace/web", f"{tmp_path}/other", "/workspace"]


def test_a_remote_workspace_need_not_exist_here(files):
    files.add(bridge=settings("remote: {ssh: a}, isolation: worktree"), sidekicks="    workspace: /srv/app")
    assert str(files.load().agents["coder"].workspace_for("")) == "/srv/app"


@pytest.mark.parametrize(("written", "size"), [("500MB", 500), ("500Mi", 500), ("1.5 GiB", 1536), ("2g", 2048)])
def test_memory_is_read_as_docker_and_kubernetes_write_it(files, written, size):
    files.add(bridge=settings(f"maxMemory: {written}"))
    assert files.load().agents["coder"].settings.max_memory == size * 2**20


@pytest.mark.parametrize(
    ("url", "exposed"),
    [
        ("postgresql://me:hunter2@db/chat", True),
        ("postgresql://me:${CHAT_TOKEN}@db/chat", False),
        ("postgres:///a", False),
    ],
)
def test_a_database_password_may_not_be_written_inside_a_workspace(files, url, exposed):
    files.add(bridge=f"database: {url}")
    assert "this secret is written out" in files.problem() if exposed else files.load().database


@pytest.mark.parametrize(
    ("args", "door", "user"),
    [
        ("[--context, a, exec, -i, -u, box, box, go]", "docker --context a exec -i -u box box", "box"),
        ("[compose, exec, -T, --user=node, service, go]", "", "node"),
    ],
)
def test_the_bridge_enters_a_container_as_a_written_command_does(files, args, door, user):
    files.write(
        "sidekicks.yaml", f"version: 1\nagents:\n  - name: coder\n    command: docker\n    args: {args}\n{BOXED}"
    )
    place = files.load().agents["coder"].place
    assert (" ".join(place.as_written), place.user) == (door, user)


def test_a_remote_agent_with_its_own_path_reads_nothing_here(files):
    files.add(bridge="stateDir: state\n" + settings("remote: {ssh: a, workspacePath: /srv}"))
    assert files.load().state_dir == files.folder / "state"
