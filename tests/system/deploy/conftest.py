import shutil

import pytest


@pytest.fixture(scope="module")
def deploy(request, tmp_path_factory):
    """A copy of deploy/, with the secrets filled in as the docs say."""
    folder = tmp_path_factory.mktemp("checkout") / "deploy"
    shutil.copytree(request.config.rootpath / "deploy", folder, ignore=shutil.ignore_patterns("secrets.env"))
    lines = (folder / "secrets.env.example").read_text().splitlines()
    filled = "".join(
        f"{line}{number:032x}\n" if line.endswith("=") else f"{line}\n" for number, line in enumerate(lines)
    )
    for way in ("systemd", "compose", "kubernetes"):
        (folder / way / "secrets.env").write_text(filled)
    return folder
