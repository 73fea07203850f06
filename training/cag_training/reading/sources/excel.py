"""Workbooks: a table on each sheet."""

from pathlib import Path

import pandas as pd

from cag_training.reading.channel import Channel
from cag_training.reading.headers import name_from_path
from cag_training.reading.notes import Notes, opening
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources.frames import read_any_table, typed
from cag_training.reading.sources.layout import HEAD_ROWS, find_layout, with_headers
from cag_training.reading.tables import Table


def read_workbook(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    with opening(path, "a workbook"):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, keep_default_na=False, na_values=[""], engine="calamine"
        )
    sheets = {title: sheet for title, sheet in sheets.items() if not sheet.empty}
    if not sheets:
        notes.add(str(path), "holds no rows of data")
    channels = []
    for title, sheet in sheets.items():
        where, name = (
            (f"{path}, sheet {title}", title) if len(sheets) > 1 else (str(path), name_from_path(path))
        )
        head = sheet.head(HEAD_ROWS).to_numpy()
        layout = find_layout([["" if pd.isna(cell) else str(cell) for cell in row] for row in head])
        frame = (
            with_headers(sheet[layout.first_row :], layout, where, name, notes) if layout else pd.DataFrame()
        )
        channels += read_any_table(Table(typed(frame), where, name), options, notes)
    return channels
