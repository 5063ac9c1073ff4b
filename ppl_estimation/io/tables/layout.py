"""What a workbook shows of a sheet, beyond the values of its cells."""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet

_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row(?=[^>]*\shidden=["'][1t])[^>]*\sr=["'](\d+)""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Layout(NamedTuple):
    """Rows and columns are counted from 0.

    Attributes
    ----------
    merged : list of (rows, column)
        Each merged cell, whose value is kept in its first row alone.
    hidden : list of ranges of rows
        Hidden by hand or by a filter. Those of the binary formats, xls and xlsb, are not known.
    """

    merged: list[tuple[range, int]]
    hidden: list[range]


def layout_of(path: Path, sheet: CalamineSheet) -> Layout:
    """Add to what calamine knows of a sheet, which is only Excel's merged cells."""
    corners = sheet.merged_cell_ranges or ()
    merged = [(range(top, bottom + 1), left) for (top, left), (bottom, _) in corners]
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if "content.xml" in archive.namelist():
                return _of_open_document(archive, sheet.name)
            if "xl/workbook.xml" in archive.namelist():
                return Layout(merged, _hidden_in_xlsx(archive, sheet.name))
    return Layout(merged, [])


def _hidden_in_xlsx(archive: ZipFile, title: str) -> list[range]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[title]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    # Parsing every cell a second time would take many times longer than reading the sheet.
    rows = _HIDDEN_ROW.findall(archive.read(str(PurePosixPath("/xl", target)).lstrip("/")))
    return [range(int(row) - 1, int(row)) for row in rows]


def _of_open_document(archive: ZipFile, title: str) -> Layout:
    content = ElementTree.fromstring(archive.read("content.xml"))
    table = {each.get(f"{_TABLE}name"): each for each in content.iter(f"{_TABLE}table")}[title]
    layout, top = Layout([], []), 0
    for row in table.iter(f"{_TABLE}table-row"):
        left, end = 0, top + _count(row, "rows-repeated")
        for cell in row:
            if (height := _count(cell, "rows-spanned")) > 1:
                layout.merged.append((range(top, top + height), left))
            left += _count(cell, "columns-repeated")
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            layout.hidden.append(range(top, end))
        top = end
    return layout


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
