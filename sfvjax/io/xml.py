"""Parse XML without expanding entities or opening anything but the file itself."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from sfvjax.errors import InputError
from sfvjax.io.text import read_text

MAX_DEPTH = 200


def read_xml(path: Path, lines: dict[Element, int] | None = None) -> Element:
    """The root element of a file. A DOCTYPE may name a DTD, which is never read.

    Args:
        path: The file.
        lines: If given, it is filled with the line on which each element starts.

    Raises:
        InputError: For bad markup, a declared or unknown entity, or nesting deeper than `MAX_DEPTH`.
    """
    return parse_xml(read_text(path), path, lines)


def parse_xml(text: str, path: Path, lines: dict[Element, int] | None = None) -> Element:
    """As `read_xml`, for text that has already been read from `path`."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    depth = 0

    def refuse(problem: str) -> InputError:
        return InputError(f"{path}, line {parser.CurrentLineNumber}: {problem}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise refuse(f"elements are nested more than {MAX_DEPTH} deep. Check that each one is closed.")
        element = builder.start(tag, attributes)
        if lines is not None:
            lines[element] = parser.CurrentLineNumber

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_entity(name: str, *_: object) -> None:
        raise refuse(f"the XML entity {name!r} is not expanded. Write its text in its place.")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{path}, line {error.lineno}: bad XML, {cause}. Repair the markup.") from None
    return builder.close()
