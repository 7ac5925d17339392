import gc
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
settings.load_profile("seeded")

# At the usual rate, collecting garbage takes an eighth of the tests' time.
gc.set_threshold(20_000)

# A suite that is started in the background would ignore Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Stops and reports any attempt of this process to reach or look up another host,
    even one that is then caught.
    """
    others = []

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*given, **named):
            if not re.fullmatch(
                r"127(\.\d+){3}|::1|localhost",
                host := host_of(*given, **named) or "localhost",
            ):
                others.append(host)
                raise OSError(f"{host} is beyond loopback")
            return real(*given, **named)

        monkeypatch.setattr(owner, name, guarded)

    for name in ("connect", "connect_ex"):
        guard(
            socket.socket,
            name,
            lambda _, address: isinstance(address, tuple) and address[0],
        )
    guard(socket, "getaddrinfo", lambda host, *_, **__: host)
    yield
    assert not others


@pytest.fixture
def one_torch_thread():
    """For tests that call PyTorch themselves. The product sets its own threads.

    On small networks, several threads only spin while they wait for a busy core.
    """
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def shared_game():
    """A folder beside the checkout with the real game's character files, traces and
    captures.
    """
    folder = Path(__file__).parents[2] / "shared" / "fightingice"
    if not folder.is_dir():
        pytest.skip("the reference material in ../shared/fightingice is absent")
    return folder


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Writes an untrained one-layer player for a character, which plays at random but
    answers to what it sees.
    """
    import numpy as np
    import onnx

    from fightingice_bridge import layouts
    from fightingice_bridge.choices import CHOICE_COUNT
    from fightingice_bridge.model import METADATA_KEY, Matchup

    def make(character, opponent=None):
        layout = layouts.standard(character, opponent or character)
        weights = (
            np.random.default_rng(0)
            .normal(0, 0.3, (layout.width, CHOICE_COUNT))
            .astype("f4")
        )
        model = onnx.parser.parse_model(
            f"""<ir_version: 8, opset_import: ["" : 17]>
            player (float[n, {layout.width}] x) => (float[n, {CHOICE_COUNT}] y)
            {{ y = MatMul(x, w) }}"""
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        matchup = Matchup(character, opponent or character, "7.1", layout)
        onnx.helper.set_model_props(model, {METADATA_KEY: matchup.to_json()})
        path = tmp_path_factory.mktemp("model") / "model.onnx"
        onnx.save(model, path)
        return path

    return make


@pytest.fixture(scope="session")
def tabby():
    from fightingice_bridge.game.characters import BUILT_IN, load_character

    return load_character(None, BUILT_IN)


@pytest.fixture(scope="session")
def model_file(make_model, tabby):
    return make_model(tabby)


@pytest.fixture
def my_plugins(monkeypatch):
    """Lets `my_plugins:NAME` find the example games and knowledge source."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "plugins")


@pytest.fixture(scope="module")
def _launched_chromium():
    """For one module only: while it is open, this thread has a running event loop."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    flags = [
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def chromium(_launched_chromium):
    """A browser, whose pages are closed after the test."""
    yield _launched_chromium
    for context in _launched_chromium.contexts:
        context.close()


@pytest.fixture
def browse(chromium):
    """Opens a report, and checks what holds for all: it loads nothing, and its text is
    whole at any window's width.
    """
    page = chromium.new_page()
    trouble = []
    page.on(
        "request",
        lambda request: request.is_navigation_request() or trouble.append(request.url),
    )
    page.on("console", lambda message: trouble.append(message.text))
    misfits = """() => {
        const box = each => each.getBoundingClientRect(), found = [];
        if (document.documentElement.scrollWidth > innerWidth)
            found.push('the page scrolls sideways');
        for (const text of document.querySelectorAll('svg text')) {
            const holder = text.closest('.graph g')?.querySelector('rect')
                ?? text.closest('.chart');
            if (box(text).left < box(holder).left
                || box(text).right > box(holder).right) found.push(text.textContent);
        }
        for (const chart of document.querySelectorAll('.chart')) {
            const ticks = [...chart.querySelectorAll('text[dy]')];
            const overlaps = (each, at) => box(each).left < box(ticks[at]).right;
            found.push(...ticks.slice(1).filter(overlaps).map(String));
        }
        return found;
    }"""

    def visit(path):
        page.goto(Path(path).resolve().as_uri())
        for width in (360, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(misfits) == []
        assert (trouble, page.locator("script, img, a:not([href^='#'])").count()) == (
            [],
            0,
        )
        return page

    return visit
