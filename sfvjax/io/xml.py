"""Parse XML without expanding entities or opening anything but the file itself."""

from pathlib import Path
from typing import TypeAlias

from lxml import etree

from sfvjax.errors import InputError
from sfvjax.io.files import read_bytes, read_text

Element: TypeAlias = etree.Element


def read_xml(path: Path, encoding: str | None = None) -> Element:
    """The root element of a file. A DOCTYPE may name a DTD, which is never read.

    The file's declaration gives its encoding, unless the user has named one.
    """
    data, parsed_as = (read_text(path, encoding).encode(), "utf-8") if encoding else (read_bytes(path), None)
    parser = etree.XMLParser(encoding=parsed_as, resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        remedy = "Repair the markup, or declare the encoding if it is not UTF-8."
        raise InputError(f"{path}, line {error.lineno}: bad XML ({error.msg}). {remedy}") from None
    for fault in parser.error_log.filter_types([etree.ErrorTypes.WAR_UNDECLARED_ENTITY]):
        raise InputError(f"{path}, line {fault.line}: bad XML ({fault.message}). Write its text in its place.")
    declarations = root.getroottree().docinfo.internalDTD
    for entity in declarations.entities() if declarations else ():
        raise InputError(f"{path}: the XML entity {entity.name!r} is not expanded. Write its text in its place.")
    return root
