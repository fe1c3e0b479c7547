"""The chat page, in headless Chromium, against a real server."""

import shutil

import encoders
import pytest
from cli_helpers import wait_until
from selenium import webdriver
from selenium.webdriver import Keys
from servers import TILDES, Server
from test_server_tools import TEMPLATE

pytestmark = pytest.mark.real  # The sanitizers have nothing to add, and a browser is slow to start.

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp; <b>é</b>'
QUESTION = "A first question, long enough to fill a page of the cache or two."

# Adds fields to the page's requests, which is how a random model comes to say what a test needs.
STEER = """
const [fields] = arguments, send = (window.plainFetch ??= fetch);
window.fetch = (path, options) => {
  if (!options.body) return send(path, options);
  window.sent = JSON.parse(options.body);
  return send(path, { ...options, body: JSON.stringify({ ...window.sent, ...fields }) });
};"""


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    options.page_load_strategy = "none"  # On a busy machine the driver's own wait for a page ends early, or never.
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in "headless", "no-sandbox", "disable-gpu", "disable-background-networking", "disable-component-update":
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--window-size=1200,800")
    return webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))


class Page:
    def __init__(self, browser, server):
        self.browser, self.run = browser, browser.execute_script
        browser.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": server.url, "storageTypes": "local_storage"})
        self.load(browser.get, "about:blank")
        self.load(browser.get, server.url)
        browser.get_log("browser")

    def load(self, navigate, *arguments):
        self.run("window.isLeft = true")
        navigate(*arguments)
        wait_until(lambda: self.run("return !window.isLeft && document.readyState === 'complete'"))

    def reload(self):
        self.load(self.browser.refresh)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    @property
    def chat(self):
        return self.texts("article .text")

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def click(self, label, index=-1):
        self.browser.find_elements("xpath", f"//button[.='{label}']")[index].click()

    def steer(self, **fields):
        self.run(STEER, fields)

    def settle(self):
        wait_until(self.find("#send").is_displayed)

    def say(self, text, answer=None):
        if answer:
            self.steer(choices=[answer])
        self.find("#prompt").send_keys(text, Keys.ENTER)
        self.settle()

    def start_endless_answer(self):
        self.steer(logit_bias=TILDES)
        self.find("#prompt").send_keys("Go on", Keys.ENTER)
        wait_until(lambda: "~~" in self.chat[-1])


@pytest.fixture(scope="module")
def browser():
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="module")
def server(build, long_model, tmp_path_factory):
    model = shutil.copytree(long_model, tmp_path_factory.mktemp("page") / "tiny")
    (model / "chat_template.jinja").write_text(TEMPLATE)
    with Server(build, model) as running:
        yield running


@pytest.fixture
def page(browser, server):
    yield Page(browser, server)
    assert browser.get_log("browser") == []  # No exception, and nothing that the policy refused.
    assert server.metric("ramet_sessions") == 0


def test_retries_and_edits_grow_a_tree_that_survives_a_reload(page):
    page.say(QUESTION, "Oak")
    page.say("More", "Elm")
    page.steer(choices=["Ash"])
    page.click("Retry")
    page.settle()
    assert page.chat == [QUESTION, "Oak", "More", "Ash"]
    assert [message["content"] for message in page.run("return sent.messages")] == [QUESTION, "Oak", "More"]

    page.steer(choices=["Yew"])
    page.click("Edit")
    page.press(Keys.END, " please", Keys.ENTER)
    page.settle()
    assert page.chat == [QUESTION, "Oak", "More please", "Yew"]

    page.click("Elm")
    for _ in "before", "after":
        assert page.chat == page.texts("#tree [aria-current=true]") == [QUESTION, "Oak", "More", "Elm"]
        assert page.texts("#tree .fork .fork button") == ["Elm", "Ash"]
        assert page.texts("#tree .fork button") == ["More", "Elm", "Ash", "More please", "Yew"]
        page.reload()

    page.find("#next-3").send_keys(Keys.ENTER)
    assert page.chat[-1] == "Ash"
    page.press(Keys.ENTER)  # The focus has stayed on the arrow.
    assert page.chat[-1] == "Elm"

    page.click("New chat")
    page.say("Other", "Fir")
    assert (page.chat, len(page.texts("#tree > ol"))) == (["Other", "Fir"], 2)
    page.click("Delete all")
    page.browser.switch_to.alert.accept()
    page.reload()
    assert page.chat == page.texts("#tree button") == []


def test_an_answer_shows_the_servers_figures(page, server):
    page.say(QUESTION, "A tree")
    page.click("Retry")
    page.settle()
    wait_until(lambda: server.log[-1]["route"] == "/v1/chat/completions")
    logged = server.log[-1]
    model, tokens, speed, cached = page.texts(".assistant .figures")[0].split(" · ")
    assert (model, tokens) == ("tiny", f"{logged['generated_tokens']} tokens")
    assert float(speed.removesuffix(" tokens/s")) > 0
    assert cached == f"{logged['cached_tokens']} of {logged['prompt_tokens']} cached"
    assert logged["cached_tokens"] > 0
    assert not page.find("#model").is_displayed()


def test_markup_stays_text(page):
    page.say(MARKUP, f"{MARKUP}\n```html\n{MARKUP}\n```\nDone")
    for _ in "before", "after":
        assert page.texts(".text p") == [MARKUP, MARKUP, "Done"]
        assert page.texts(".text pre") == [MARKUP]
        assert page.texts("body :is(img, script, b)") == []
        assert page.browser.title == "Ramet"
        page.reload()


def test_reasoning_is_folded_away(page):
    page.steer(reasoning_effort="low", logit_bias=TILDES, max_tokens=5)
    page.say("Think")
    reasoning = page.find(".assistant details p")
    assert (page.chat, reasoning.is_displayed()) == (["Think", ""], False)
    page.find(".assistant summary").send_keys(Keys.ENTER)
    assert reasoning.text == "~" * 5
    assert page.texts(".assistant .figures")[0].endswith("out of room")


@pytest.mark.parametrize("way", ["button", "escape", "reload"])
def test_stopping_frees_the_server_and_keeps_the_text(page, server, way):
    page.start_endless_answer()
    server.await_running(1)
    if way == "button":
        page.click("Stop")
    elif way == "escape":
        page.press(Keys.ESCAPE)
    else:
        page.reload()
    page.settle()
    server.await_running(0)
    assert set(page.chat[1]) == {"~"}
    assert (page.texts(".assistant .figures"), page.texts("article .error")) == (["tiny · stopped"], [])


def test_a_narrow_screen_in_the_dark(page):
    def emulate(width, scheme):
        metrics = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        return page.find("body").value_of_css_property("background-color")

    dark = emulate(340, "dark")
    page.say("w" * 100, "```\n" + "x" * 200)
    assert not page.find("#tree").is_displayed()
    page.click("Branches")
    assert page.find("#tree").is_displayed()
    assert page.run("return [document.body, scroller].map(e => e.scrollWidth - e.clientWidth)") == [0, 0]
    assert emulate(1200, "light") != dark


def test_keys_models_and_errors(browser, build, tiny_model, long_model):
    aliases = "--alias", "not for chat", "--alias", "short", "--alias", "<long>"
    with Server(build, encoders.tiny_encoder(), tiny_model, long_model, *aliases, "--api-key", "ann-key") as server:
        page = Page(browser, server)
        wait_until(page.find("#key").is_displayed)
        page.press("wrong", Keys.ENTER)
        wait_until(lambda: page.find("#problem").text == "The server does not know this API key.")
        page.press("ann-key", Keys.ENTER)
        wait_until(page.find("#model").is_displayed)
        assert (page.texts("option"), page.find("#problem").text) == (["short", "<long>"], "")

        page.run("arguments[0].value = 'word '.repeat(400)", page.find("#prompt"))
        page.say("?", "Oak")
        assert "maximum context length" in page.find("article .error").text
        page.find("#model").send_keys(Keys.DOWN)
        page.click("Retry")
        page.settle()
        assert (page.chat[1], page.texts(".assistant .figures")[0].split(" · ")[0]) == ("Oak", "<long>")

        page.reload()
        wait_until(lambda: page.find("#model").get_property("value") == "<long>")
        page.start_endless_answer()
        server.kill()
        page.settle()
        assert "connection was lost" in page.find("article .error").text
        page.click("Retry")
        page.settle()
        assert "cannot be reached" in page.find("article .error").text
