import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.text import as_utf8, read_text, using_encoding
from sfvjax.notes import collecting_notes

TEXT = "Zoë\tMálaga\n€5\n"


def read(folder, content):
    path = folder / "some.txt"
    path.write_bytes(content)
    return read_text(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_selects_the_encoding(tmp_path, encoding):
    assert read(tmp_path, f"\ufeff{TEXT}".encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        (TEXT, "cp1252", None),
        ("Київ", "cp1251", "cp1251"),
        ("東京", "shift_jis", "sjis"),
        (TEXT, "utf-16-le", "utf-16-le"),
    ],
)
def test_another_encoding_gets_a_note(tmp_path, text, encoding, named):
    with collecting_notes() as notes, using_encoding(named):
        assert read(tmp_path, text.encode(encoding)) == text
        assert read(tmp_path, text.encode()) == text
    assert len(notes) == 1
    assert f"was read as {encoding}" in notes[0]


def test_a_guess_outside_a_run_gets_a_warning(tmp_path):
    with pytest.warns(SfvjaxWarning, match="not valid UTF-8"):
        read(tmp_path, TEXT.encode() + TEXT.encode("cp1252"))


def test_an_unknown_encoding_is_refused():
    with pytest.raises(SettingError, match="cp1251"), using_encoding("cyrillic-ish"):
        pass


@given(st.text("ab,é€語Мß\x1b½²😀Ã—=ǅ\u0301\u00a0"))
def test_valid_utf8_is_never_taken_for_anything_else(text):
    assert as_utf8(text.encode()) == (text.encode(), "utf_8")


def test_line_ends_are_normalised_and_nothing_else(tmp_path):
    assert read(tmp_path, "a\r\nb\rc\n\r\nd\u2028\x0c".encode()) == "a\nb\nc\n\nd\u2028\x0c"


@pytest.mark.parametrize("content", [gzip.compress(b"a\0b", mtime=0), "a,b".encode("utf-16-le")])
def test_what_is_not_text_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"some\.txt.*UTF-8"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["absent.txt", "."])
def test_what_cannot_be_opened_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / name)
