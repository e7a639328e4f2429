"""The page's jobs, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.server.test_routes import TAG, frame_with
from tests.support.browser import chromium
from tests.support.market import jpeg

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "picture"));
  document.body.dispatchEvent(kind === "paste"
    ? new ClipboardEvent(kind, {clipboardData: data, bubbles: true})
    : new DragEvent(kind, {dataTransfer: data, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def page(browser, server):
    """Fails the test if the page throws, opens an alert, or asks another host for anything."""
    page, trouble = browser.new_page(), []
    ours = (f"http://127.0.0.1:{server.port}/", "blob:", "data:")
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda asked: asked.url.startswith(ours) or trouble.append(asked.url))
    page.on(
        "dialog", lambda shown: shown.accept() or shown.type == "confirm" or trouble.append(shown)
    )
    yield page
    page.close()
    assert trouble == []


def choose(page, content):
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": content})


def test_drop_paste_drag_filter_and_search_from_a_match(server, page):
    for seed, camera in enumerate(["door", "door", TAG]):
        server.send("/crops", jpeg(seed), identity=f"{TAG}{seed}", camera=camera)
    page.goto(server.address)
    cards = page.locator("#matches .from")
    for seed, kind in enumerate(["drop", "paste"]):
        page.evaluate(HAND_OVER, [kind, list(jpeg(seed))])
        expect(page.locator("#verdict")).to_have_text(f"Match: {TAG}{seed}")
    expect(cards.first).to_contain_text(f"1.000 match{TAG}1camera door")
    expect(cards.first.locator("img")).to_have_js_property("naturalWidth", 64)

    choose(page, frame_with(0, 2)[0])
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 80)
    page.evaluate("document.getElementById('picture').width = 320")
    corner = page.locator("#picture").bounding_box()
    page.mouse.move(corner["x"] + 4 * 20, corner["y"] + 4 * 10)
    page.mouse.down()
    page.mouse.move(corner["x"] + 4 * 36, corner["y"] + 4 * 42, steps=3)
    page.mouse.up()
    expect(cards.first).to_contain_text(f"1.000 match{TAG}2")

    page.select_option("#camera", "door")
    expect(cards).to_have_count(2)
    clicked = cards.first.locator("span").first.inner_text()
    cards.first.click()
    expect(cards).to_have_count(1)
    expect(cards).not_to_contain_text(clicked)
    choose(page, b"text")
    expect(page.get_by_role("alert")).to_contain_text("cannot be read")


def test_by_keyboard_on_a_narrow_screen_from_empty_to_gone(server, page):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    # Playwright starts to catch choosers in the background, so a key can outrun a late listener.
    page.on("filechooser", lambda _: None)
    page.set_viewport_size({"width": 340, "height": 640})
    page.goto(server.address)
    expect(page.locator("#summary")).to_contain_text("empty. Choose a picture")
    tab_to("#file")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "f.png", "mimeType": "image/png", "buffer": frame_with(5)[0]})
    expect(page.get_by_role("status")).to_contain_text("nobody else")
    for edge in ("0", "10", "16", "42"):
        tab_to("#box input")
        page.keyboard.type(edge)
    page.keyboard.press("Enter")
    tab_to("#add input")
    page.keyboard.type("W" * 60 + "\n")
    expect(page.get_by_role("status")).to_contain_text("Added W")
    assert server.matches(jpeg(5))[0]["similarity"] == pytest.approx(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    tab_to(".erase")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Erased 1 crop of W")
    assert server.matches(jpeg(5)) == []
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("Run `reid serve` again")
