import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfvjax.errors import InputError, SettingError, SfvjaxWarning
from sfvjax.io.files import encoding_of, read_text
from sfvjax.io.xml import read_xml
from sfvjax.notes import collecting_notes

TEXT = "Zoë\tMálaga\n€5\n"


def read(folder, content, encoding=None):
    path = folder / "some.txt"
    path.write_bytes(content)
    return read_text(path, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_selects_the_encoding(tmp_path, encoding):
    assert read(tmp_path, f"\ufeff{TEXT}".encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(TEXT, "cp1252"), ("город,Самара\n", "cp1251"), ("町,東京の駅です\n", "cp932"), ("城市,北京是首都\n", "gb18030")],
)
def test_a_code_page_is_detected_and_gets_a_note(tmp_path, text, encoding):
    with collecting_notes() as notes:
        assert read(tmp_path, text.encode(encoding)) == text
        assert read(tmp_path, text.encode()) == read(tmp_path, text.encode("utf-16")) == text
    assert len(notes) == 1
    assert f"was read as {encoding}" in notes[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Київ", "koi8_u"), ("東京", "sjis"), ("Łódź", "cp1250"), ("Σπάρτη\n" * 40, "cp1253"), (TEXT, "utf-16-le")],
)
def test_a_named_encoding_is_that_of_the_files_that_are_not_unicode(tmp_path, text, encoding):
    with collecting_notes() as notes:
        assert read(tmp_path, text.encode(encoding), encoding) == text
        assert read(tmp_path, text.encode(), encoding) == text
    assert notes == []


def test_a_byte_outside_the_named_encoding_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: this is not text in utf-8"):
        read(tmp_path, b"a,b\nM\xe1laga,c\n", "utf-8")


def test_a_stray_byte_spoils_no_other_character(save):
    with collecting_notes() as notes:
        assert read_text(save("Zoë ".encode() + b"\x96 1\n"), stray_bytes=True) == "Zoë \ufffd 1\n"
    assert "were replaced" in notes[0]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-7", "windows-1253"])
def test_xml_declares_its_own_encoding(save, encoding):
    content = f'<?xml version="1.0" encoding="{encoding}"?><town>Σπάρτη</town>'.encode(encoding)
    assert read_xml(save(content)).text == "Σπάρτη"


def test_xml_that_declares_none_needs_it_named(save):
    path = save("<town>Σπάρτη</town>".encode("cp1253"))
    with pytest.raises(InputError, match="declare the encoding"):
        read_xml(path)
    assert read_xml(path, "cp1253").text == "Σπάρτη"


def test_a_guess_outside_a_run_gets_a_warning(tmp_path):
    with pytest.warns(SfvjaxWarning, match="not valid UTF-8"):
        read(tmp_path, TEXT.encode() + TEXT.encode("cp1252"))


def test_an_unknown_encoding_is_refused(tmp_path):
    with pytest.raises(SettingError, match="cp1251"):
        read(tmp_path, b"a,b", "cyrillic-ish")


@given(st.text("ab,é€語Мß\x1b½²😀Ã—=ǅ\u0301\u00a0"))
def test_valid_utf8_is_never_taken_for_anything_else(text):
    for named in (None, "cp1251"):
        assert text.encode().decode(encoding_of(text.encode(), named)) == text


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
