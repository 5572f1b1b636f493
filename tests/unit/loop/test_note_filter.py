"""A bare thanks is no note."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_bot.loop.notes import MAX_NOTE_LENGTH, is_thanks, note_text

PLEASANTRIES = [
    "thanks",
    "Thank you so much!",
    "LGTM",
    "👍",
    ":+1: :tada:",
    "+1",
    "Looks good to me.",
    "Thanks @bob <3",
    "okay",
    "Vielen Dank!",
    "Merci beaucoup",
    "¡Gracias!",
    "Спасибо",
    "ありがとうございます。",
    "谢谢！",
]


@given(st.lists(st.sampled_from(PLEASANTRIES), min_size=1, max_size=5).map(" ".join))
def test_pleasantries_stay_so_in_any_number_until_a_request_joins_them(text):
    assert is_thanks(text)
    assert not is_thanks(f"{text} use tabs")


@pytest.mark.parametrize(
    "text", ["LGTM but rename it", "no", "not good", "?", "ok?", "`!=`", "-1", "42", "改名", "谢谢请改名", "okok"]
)
def test_anything_that_could_mean_something_is_a_note(text):
    assert not is_thanks(text)


def test_a_note_that_is_cut_says_so():
    assert note_text("a" * MAX_NOTE_LENGTH) == "a" * MAX_NOTE_LENGTH
    assert note_text("a" * MAX_NOTE_LENGTH + "b").endswith("a\n[The rest is left out for length.]")
