import os
import shutil
import time
from contextlib import suppress

import pytest

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange, OutboxFile, delete_old_files


@pytest.fixture
def cwd(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def exchange(cwd, runtime):
    exchange = FileExchange(runtime, cwd, "ab12")
    exchange.prepare()
    return exchange


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    return tmp_path / "outside/secret"


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("../a.txt", "a.txt"),
        ("C:\\logs\\a.txt", "a.txt"),
        ("", "file"),
        ("..", "file"),
        (".gitignore", "gitignore"),
        ("-rf.sh", "rf.sh"),
        ("a\0b\n\u202e$(c) \ud800.png", "a_b_c.png"),
        ("résumé 2.pdf", "résumé_2.pdf"),
        ("🙂.png", "file.png"),
        ("語" * 300 + ".tar.gz", "語" * 33 + ".tar.gz"),
    ],
    ids=range(10),
)
def test_an_attachment_gets_a_safe_readable_name(exchange, name, saved):
    path = exchange.put(name, b"data")
    assert path == exchange.outbox.with_name("inbox") / saved
    assert path.read_bytes() == b"data"


def test_attachments_of_one_name_are_all_kept(exchange):
    paths = [exchange.put("image.png", bytes([n])) for n in range(105)]
    assert [path.read_bytes()[0] for path in paths] == list(range(105))
    assert paths[1].name == "image-2.png"


def test_an_attachment_is_not_written_through_a_link(exchange, secret):
    inbox = exchange.put("first", b"").parent
    (inbox / "a.txt").symlink_to(secret)
    assert exchange.put("a.txt", b"new").name == "a-2.txt"
    assert secret.read_text() == "secret"


def test_nothing_shows_in_git_status(repo, git, runtime):
    exchange = FileExchange(runtime, repo / "app", "ab12")
    exchange.prepare()
    exchange.put(".gitignore", b"!*")
    (exchange.outbox / "a.txt").touch()
    assert git(repo, "status", "--porcelain") == ""


def test_a_linked_gitignore_is_replaced_not_followed(cwd, exchange, secret):
    ignore = cwd / ".sidekicks/.gitignore"
    ignore.unlink()
    ignore.symlink_to(secret)
    exchange.prepare()
    assert (ignore.read_text(), secret.read_text()) == ("*\n", "secret")


def test_files_are_collected_once_subfolders_too(exchange):
    (exchange.outbox / "charts").mkdir()
    (exchange.outbox / "charts/b\n.png").write_bytes(b"b")
    (exchange.outbox / "a.txt").write_bytes(b"abc")
    assert list(exchange.collect(3)) == [OutboxFile("a.txt", b"abc", ""), OutboxFile("charts-b_.png", b"b", "")]
    assert list(exchange.collect(3)) == []


def test_a_file_stays_until_the_next_is_asked_for(exchange):
    for name in "ab":
        (exchange.outbox / name).touch()
    files = exchange.collect(9)
    assert [next(files).name, next(files).name] == ["a", "b"]
    files.close()
    assert [found.name for found in exchange.collect(9)] == ["b"]


def test_a_file_rewritten_during_its_upload_goes_with_the_next_turn(exchange):
    (exchange.outbox / "a").write_text("old")
    for _ in exchange.collect(9):
        (exchange.outbox / "a").write_text("newer")
    assert [found.data for found in exchange.collect(9)] == [b"newer"]


def test_a_large_file_is_refused_once_and_kept(exchange):
    for text in ("first", "second"):
        (exchange.outbox / "big.bin").write_text(text)
        assert list(exchange.collect(3)) == [OutboxFile("big.bin", None, "too large")]
        assert list(exchange.collect(3)) == []
    assert {path.read_text() for path in exchange.outbox.with_name("refused").iterdir()} == {"first", "second"}


def test_files_past_the_twentieth_are_refused_together_and_kept(exchange):
    for number in range(30):
        (exchange.outbox / f"{number:02}").touch()
    found = list(exchange.collect(9))
    assert [each.problem for each in found] == [""] * 20 + ["too many"]
    assert list(exchange.collect(9)) == []
    assert len(list(exchange.outbox.with_name("refused").iterdir())) == 10


def test_links_and_pipes_are_refused_once(exchange, secret):
    (exchange.outbox / "file").symlink_to(secret)
    (exchange.outbox / "folder").symlink_to(secret.parent)
    (exchange.outbox / "hard").hardlink_to(secret)
    (exchange.outbox / "hard2").hardlink_to(secret)
    os.mkfifo(exchange.outbox / "pipe")
    assert [(found.data, found.problem) for found in exchange.collect(99)] == [(None, "not a plain file")] * 5
    assert list(exchange.collect(99)) == []
    assert secret.read_text() == "secret"


@pytest.mark.parametrize("swap", [os.symlink, os.link, lambda _, path: os.mkfifo(path)], ids=["soft", "hard", "pipe"])
def test_a_file_swapped_just_before_it_is_opened_is_not_read(exchange, secret, monkeypatch, swap, runtime):
    (exchange.outbox / "a").write_text("public")
    with runtime.open(exchange.outbox) as outbox:
        kind, real_read = type(outbox), type(outbox).read

    def swap_then_read(folder, name, size):
        (exchange.outbox / "a").unlink()
        swap(secret, exchange.outbox / "a")
        return real_read(folder, name, size)

    monkeypatch.setattr(kind, "read", swap_then_read)
    assert list(exchange.collect(99)) == []


@pytest.mark.parametrize("depth", range(1, 5))
def test_a_link_in_place_of_any_folder_leads_nowhere(cwd, exchange, secret, depth, runtime):
    parts = exchange.outbox.relative_to(cwd).parts
    lure = secret.parent.joinpath(*parts[depth:], "lure")
    lure.parent.mkdir(parents=True, exist_ok=True)
    lure.touch()
    before = sorted(secret.parent.rglob("*"))
    shutil.rmtree(cwd.joinpath(*parts[:depth]))
    cwd.joinpath(*parts[:depth]).symlink_to(secret.parent)

    with pytest.raises(WorkspaceError, match="link"):
        exchange.prepare()
    with pytest.raises(WorkspaceError, match="link"):
        list(exchange.collect(99))
    with suppress(WorkspaceError):
        exchange.put("a", b"")
    exchange.tidy()
    with suppress(WorkspaceError):
        delete_old_files(runtime, cwd, time.time() + 60)
    assert sorted(secret.parent.rglob("*")) == before


def test_a_worktree_swapped_for_a_link_leads_nowhere(cwd, secret, runtime):
    (cwd / ".sidekicks/worktrees").mkdir(parents=True)
    (cwd / ".sidekicks/worktrees/ab12").symlink_to(secret.parent)
    with pytest.raises(WorkspaceError, match="link"):
        FileExchange(runtime, cwd / ".sidekicks/worktrees/ab12", "ab12").put("a", b"")


def test_tidying_removes_only_empty_folders(exchange):
    (exchange.outbox / "a/b").mkdir(parents=True)
    kept = exchange.put("a.txt", b"")
    exchange.tidy()
    assert kept.exists() and not exchange.outbox.exists()
    kept.unlink()
    exchange.tidy()
    assert not exchange.outbox.parent.exists()
    assert list(exchange.collect(9)) == []


def test_retention_deletes_only_what_came_long_ago(cwd, exchange, runtime):
    old, new, moved_in = exchange.put("old", b""), exchange.put("new", b""), exchange.outbox / "moved"
    moved_in.touch()
    for path in (old, moved_in):
        os.utime(path, (1, 1))
    delete_old_files(runtime, cwd, time.time() - 60)
    assert [path.exists() for path in (old, new, moved_in)] == [False, True, True]
    delete_old_files(runtime, cwd, time.time() + 60)
    assert list((cwd / ".sidekicks/files").iterdir()) == []
