"""Game folders and Java, with a script in Java's place."""

import json
import math
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from fightingice_bridge.client import launcher
from fightingice_bridge.client.installation import Installation
from fightingice_bridge.client.launcher import launch
from fightingice_bridge.client.matches import RealMatch, play_launched
from fightingice_bridge.game.errors import GameError
from tests.fightingice_bridge.client.fake_game import FakeGame

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="a script cannot stand in for java.exe"
)

NATIVES = ["linux/amd64", "linux/arm64", "macos/arm64", "windows/amd64"]
ENTRIES_7_0 = ["service/SocketServer.class"]
ENTRIES_7_1 = [*ENTRIES_7_0, "styletrackers/ZonerTracker.class"]

FAKE_JAVA = """#!{python} -IS
import json, os, pathlib, sys, time
if "-version" in sys.argv:
    sys.exit(print("    java.specification.version = {version}", file=sys.stderr))
files = sorted(str(path) for path in pathlib.Path().rglob("*.*"))
os.mkdir("log")
run = dict(pid=os.getpid(), cwd=os.getcwd(), files=files, argv=sys.argv)
run["host"] = os.environ["SERVER_HOST"]
pathlib.Path({report!r}).write_text(json.dumps(run))
print({says!r}, flush=True)
time.sleep({lives_s})
"""


def write_jar(folder, entries):
    with zipfile.ZipFile(folder / "FightingICE.jar", "w") as jar:
        jar.writestr("Main.class", b"\xca\xfe\xba\xbe\0\0\0\x3d")
        for entry in entries:
            jar.writestr(entry, b"")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my games" / "FightingICE"
    data = [
        "data/ai/MctsAi23i.jar",
        "data/characters/ZEN/Motion.csv",
        "data/characters/ZEN/STAND.png",
    ]
    for name in [
        *data,
        "lib/guava.jar",
        "lib/lwjgl/lwjgl.jar",
        *(f"lib/lwjgl/natives/{n}/gl.jar" for n in NATIVES),
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    write_jar(folder, ENTRIES_7_1)
    return folder


@pytest.fixture
def install_java(tmp_path, monkeypatch):
    """Starts with no Java at all.

    Installing one returns a function that tells how it was last run.
    """
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "jdk" / "bin"))

    def install(
        version="17", says="INFO: Waiting to launch a game", lives_s=60, home="jdk"
    ):
        java = tmp_path / home / "bin" / "java"
        report = tmp_path / "report.json"
        java.parent.mkdir(parents=True)
        settings = {
            "version": version,
            "says": says,
            "lives_s": lives_s,
            "report": str(report),
        }
        java.write_text(
            FAKE_JAVA.format(python=os.path.realpath(sys.executable), **settings)
        )
        java.chmod(0o755)
        return lambda: json.loads(report.read_text())

    return install


def is_gone(run):
    try:
        os.kill(run["pid"], 0)
    except ProcessLookupError:
        return not Path(run["cwd"]).exists()
    return False


def test_the_version_is_told_from_the_jar(folder):
    assert (Installation.at(folder).version, Installation.at(folder).oldest_java) == (
        "7.1",
        17,
    )
    write_jar(folder, ENTRIES_7_0)
    assert Installation.at(folder).version == "7.0"


def test_what_is_not_a_game_folder_is_named(folder):
    with pytest.raises(GameError, match="does not exist"):
        Installation.at(folder / "absent")
    with pytest.raises(
        GameError, match=r"no FightingICE.jar.*Did you mean .*FightingICE"
    ):
        Installation.at(folder.parent)
    write_jar(folder, [])
    with pytest.raises(GameError, match=r"older than 7.0"):
        Installation.at(folder)
    (folder / "FightingICE.jar").write_text("not found")
    with pytest.raises(GameError, match="damaged"):
        Installation.at(folder)
    (folder / "data").rename(folder / "elsewhere")
    with pytest.raises(GameError, match="resource archive"):
        Installation.at(folder)


@pytest.mark.parametrize(
    ("system", "machine", "natives"),
    [
        ("linux", "x86_64", "linux/amd64"),
        ("darwin", "arm64", "macos/arm64"),
        ("win32", "AMD64", "windows/amd64"),
    ],
)
def test_the_class_path_has_only_this_systems_natives(
    folder, monkeypatch, system, machine, natives
):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr("platform.machine", lambda: machine)
        jars = Installation.at(folder).class_path().split(os.pathsep)
    expected = [
        "FightingICE.jar",
        "lib/guava.jar",
        "lib/lwjgl/lwjgl.jar",
        f"lib/lwjgl/natives/{natives}/gl.jar",
    ]
    assert jars == [str(folder.resolve() / name) for name in expected]


def test_a_missing_or_old_java_is_named_and_a_newer_one_is_found(
    folder, install_java, monkeypatch, tmp_path
):
    installation = Installation.at(folder)
    with pytest.raises(
        GameError, match="needs Java 17 or later, but no Java was found"
    ):
        installation.java()
    install_java("1.8")
    with pytest.raises(GameError, match="java is Java 8"):
        installation.java()
    install_java("21", home="newer")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "newer"))
    assert installation.java() == tmp_path / "newer" / "bin" / "java"


def test_names_are_checked_before_java_is_looked_for(folder, install_java, controller):
    assert Installation.at(folder).opponent("mctsai23i") == "MctsAi23i"
    for match, watch, cause in [
        (
            RealMatch(controller, "Thunder", 1),
            False,
            "no opponent 'Thunder'. Choose from: MctsAi23i, Keyboard",
        ),
        (
            RealMatch(controller, "MctsAi23i", 1, opponent_character="LUD"),
            False,
            "no character 'LUD'. It has: ZEN",
        ),
        (RealMatch(controller, "MctsAi23i", 1), True, "Watching needs data/graphics"),
    ]:
        with pytest.raises(GameError, match=cause):
            play_launched(match, folder, watch=watch)


def test_the_game_runs_unseen_on_loopback_and_leaves_nothing_after_ctrl_c(
    folder, install_java
):
    last_run = install_java()
    before = sorted(folder.rglob("*"))
    with (
        pytest.raises(KeyboardInterrupt),
        launch(Installation.at(folder), rounds_per_game=12) as port,
    ):
        assert not is_gone(last_run())
        raise KeyboardInterrupt
    run = last_run()
    options = (
        f"Main --pyftg-mode --port {port} --limithp 400 400 -r 12 -f 3600"
        " --lightweight-mode --input-sync"
    )
    assert " ".join(run["argv"]).endswith(options)
    assert run["host"] == "127.0.0.1"
    assert run["files"] == ["data/ai/MctsAi23i.jar", "data/characters/ZEN/Motion.csv"]
    assert is_gone(run)
    assert sorted(folder.rglob("*")) == before


def test_a_watched_game_has_its_pictures_and_runs_in_real_time(folder, install_java):
    (folder / "data" / "graphics").mkdir()
    last_run = install_java()
    with launch(Installation.at(folder), watch=True):
        assert not {"--lightweight-mode", "--input-sync"} & set(last_run()["argv"])
        assert "data/characters/ZEN/STAND.png" in last_run()["files"]


@pytest.mark.parametrize(
    ("says", "lives_s"),
    [
        ("Unable to initialize GLFW", 0),
        ("java.net.BindException: Address already in use", 60),
    ],
)
def test_a_game_that_does_not_start_is_quoted(folder, install_java, says, lives_s):
    last_run = install_java(says=says, lives_s=lives_s)
    with (
        pytest.raises(GameError, match=f"did not start.\nThe game said: {says}"),
        launch(Installation.at(folder)),
    ):
        pytest.fail("the game was taken to be ready")
    assert is_gone(last_run())


def test_the_game_goes_when_our_process_is_killed(folder, install_java):
    last_run = install_java()
    script = (
        "import os, sys; from fightingice_bridge.client.launcher import Installation,"
        " launch\nwith launch(Installation.at(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, folder]).returncode
        == -signal.SIGKILL
    )
    deadline = time.monotonic() + 10
    while not is_gone(last_run()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert is_gone(last_run())


def test_an_opponent_that_cannot_load_ends_even_an_endless_wait(
    folder, install_java, controller, monkeypatch
):
    lines = [
        "INFO: Waiting to launch a game",
        'Exception in thread "main" java.lang.NoClassDefFoundError: org/lib/Part',
        "\tat aiinterface.AIController.initialize(AIController.java:1)",
    ]
    install_java(says="\n".join(lines))
    match = RealMatch(controller, "MctsAi23i", 1)
    with FakeGame() as silent:  # it has no such jar, so it waits for a player
        monkeypatch.setattr(launcher, "_free_port", lambda: silent.port)
        with pytest.raises(GameError, match=r"MctsAi23i needs .* org\.lib\.Part"):
            play_launched(match, folder, timeout_s=math.inf)
