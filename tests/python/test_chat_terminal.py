"""The chat, on a pseudo-terminal. The model is made to answer "~~~", so /stats tells exactly what it was asked."""

import re

import pytest
from cli_helpers import TILDES, Terminal, chatml
from tokenizers import Tokenizer

READY = "\x1b[?2004h"  # The editor turns paste marks on when it starts to read.
ANSWER = ("assistant", "~~~")


class Chat(Terminal):
    def __init__(self, build, model, *flags):
        super().__init__(build / "ramet", "run", model, *flags)
        self.tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
        self.await_prompt()

    def await_prompt(self):
        before = self.expect(READY)
        self.expect("> ")
        self.await_keys()
        return before

    def say(self, line):
        """Types a line, and returns the reply without the echo."""
        self.send(line + "\r")
        self.expect("\x1b[?2004l")
        return self.await_prompt().strip()

    def figure(self, pattern):
        return int(re.search(pattern, self.say("/stats"))[1])

    def was_asked(self, *turns):
        return self.figure(r"prompt: (\d+)") == len(self.tokenizer.encode(chatml(*turns)).ids)


@pytest.fixture
def chat(build, tiny_model):
    with Chat(build, tiny_model, TILDES, "--max-tokens=3") as chat:
        yield chat
        chat.send("\x04")
        assert chat.wait() == 0


@pytest.mark.parametrize("backend", ["native", "ort"])
def test_each_turn_computes_only_what_is_new(build, tiny_onnx, backend):
    with Chat(build, tiny_onnx, TILDES, "--max-tokens=3", "--backend", backend) as chat:
        assert chat.say("one").startswith("~~~\n(cut off")
        held = chat.figure(r"context: (\d+)")
        chat.say("two")
        assert chat.was_asked(("user", "one"), ANSWER, ("user", "two"))
        assert chat.figure(r"(\d+) cached") >= held - 1


def test_lines_are_edited_as_characters_and_can_be_joined(chat):
    chat.say("café日本\x7f\x01é")
    assert chat.was_asked(("user", "écafé日"))
    chat.say("/reset")
    chat.send("first\\\r")
    chat.expect("... ")
    chat.await_keys()
    chat.say("second")
    assert chat.was_asked(("user", "first\nsecond"))
    chat.say("/reset")
    chat.say("\x1b[200~a\r\tb\\\r/undo\x1b[201~")
    assert chat.was_asked(("user", "a\n\tb\\\n/undo"))


def test_undo_takes_back_one_exchange_at_a_time(chat):
    chat.say("one")
    held = chat.figure(r"context: (\d+)")
    chat.say("a much longer second message")
    chat.say("/undo")
    assert chat.figure(r"context: (\d+)") == held
    chat.say("two")
    assert chat.was_asked(("user", "one"), ANSWER, ("user", "two"))
    chat.say("/undo")
    chat.say("/undo")
    assert chat.figure(r"context: (\d+)") == 0
    assert "nothing to undo" in chat.say("/undo")
    assert "nothing to retry" in chat.say("/retry")


def test_retry_gives_another_answer_without_computing_the_prompt_again(build, tiny_model):
    with Chat(build, tiny_model, "--max-tokens=8", "--temperature=2", "--seed=1") as chat:
        assert chat.say("one") != chat.say("/retry")
        assert chat.was_asked(("user", "one"))
        assert chat.figure(r"(\d+) cached") >= chat.figure(r"prompt: (\d+)") - 1


def test_branches_keep_their_own_history_and_system_message(chat):
    chat.say("one")
    assert "branch 2" in chat.say("/fork")
    chat.say("/system Be brief.")
    chat.say("on the second branch")
    assert chat.was_asked(("system", "Be brief."), ("user", "one"), ANSWER, ("user", "on the second branch"))
    assert chat.say("/switch 1") == "* branch 1, 2 messages  one\n  branch 2, 5 messages  on the second branch"
    chat.say("two")
    assert chat.was_asked(("user", "one"), ANSWER, ("user", "two"))
    chat.say("/switch 2")
    chat.say("/reset")
    chat.say("three")
    assert chat.was_asked(("system", "Be brief."), ("user", "three"))


def test_a_saved_chat_goes_on_after_load_and_under_the_session_flag(chat, build, tiny_model, tmp_path):
    path = tmp_path / "mon café"
    chat.say("one")
    chat.say(f"/save {path}")
    with Chat(build, tiny_model, TILDES, "--max-tokens=3", "--session", path) as other:
        other.say("two")
        other.send("/exit\r")
        assert other.wait() == 0
    chat.say(f"/load {path}")
    chat.say("three")
    assert chat.was_asked(("user", "one"), ANSWER, ("user", "two"), ANSWER, ("user", "three"))


def test_a_mistake_is_explained_and_loses_nothing(chat, tmp_path):
    chat.say("one")
    assert "did you mean '/undo'?" in chat.say("/udno")
    assert "usage: /save FILE" in chat.say("/save")
    assert "no branch '7'" in chat.say("/switch 7")
    assert "No such file" in chat.say(f"/load {tmp_path}/absent")
    assert "1024" in chat.say("~" * 1100)
    assert "/retry" in chat.say("/help")
    chat.send("half a line")
    chat.expect("half a line")
    chat.await_keys()
    chat.send("\x03")
    chat.await_prompt()
    chat.say(" /usr")
    assert chat.was_asked(("user", "one"), ANSWER, ("user", "/usr"))


def test_ctrl_c_stops_only_the_answer(build, long_model):
    with Chat(build, long_model, TILDES) as chat:
        chat.send("one\r")
        chat.expect("~~~")
        chat.send("\x03")
        assert "(stopped)" in chat.await_prompt()
        assert chat.say("/switch") == "* branch 1, 2 messages  one"
        chat.send("/exit\r")
        assert chat.wait() == 0


def test_ctrl_c_stops_a_long_prefill(build, long_model):
    with Chat(build, long_model, "--system", "~" * 120_000) as chat:
        chat.send("one\r")
        chat.expect("\x1b[?2004l")
        chat.send("\x03")
        assert "stopped before the answer" in chat.await_prompt()
        assert chat.figure(r"context: (\d+)") == 0
