import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sfvjax.errors import InputError
from sfvjax.io.text import read_text

TEXT = "Zoë\tMálaga\n€5\n"


def read(folder, content):
    path = folder / "some.txt"
    path.write_bytes(content)
    return read_text(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_selects_the_encoding(tmp_path, encoding):
    assert read(tmp_path, f"\ufeff{TEXT}".encode(encoding)) == TEXT


def test_only_invalid_lines_fall_back_to_windows_1252(tmp_path):
    content = TEXT.encode() + TEXT.encode("cp1252") + b"\x96\x81"
    assert read(tmp_path, content) == TEXT + TEXT + "\u2013\x81"


def test_line_ends_are_normalised_and_nothing_else(tmp_path):
    assert read(tmp_path, "a\r\nb\rc\n\r\nd\u2028\x0c".encode()) == "a\nb\nc\n\nd\u2028\x0c"


@pytest.mark.parametrize("content", [gzip.compress(b"a\0b", mtime=0), "a,b".encode("utf-16-le"), b"\xff\xfea"])
def test_what_is_not_text_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"some\.txt.*UTF-8"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["absent.txt", "."])
def test_what_cannot_be_opened_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / name)


@given(st.lists(st.integers(1, 253)).map(bytes))
def test_any_bytes_keep_their_lines(tmp_path_factory, content):
    text = read(tmp_path_factory.getbasetemp(), content)
    assert text.count("\n") == content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
