"""Reading lines by their shape gives what reading each one alone gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canwarden.capture import text
from canwarden.capture.detect import text_format
from canwarden.capture.options import ReadOptions
from host_tests.capture.test_formats import LOGS

EDITS = st.lists(
    st.tuples(
        st.integers(0, 999), st.integers(0, 999), st.sampled_from(b'0123456789abcdefABCDEFgGxR/:@`+ ,#."\xff')
    ),
    min_size=30,
    max_size=60,
)


def rows_of(form, pieces, worthwhile_lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_WORTHWHILE_LINES", worthwhile_lines)
        rows = text.read_text("log", form, pieces)
    traits = list(rows.traits)
    codes, *numbers = (column.tolist() for column in rows.take())
    return [(traits[code], *values) if code else None for code, *values in zip(codes, *numbers, strict=True)]


@pytest.mark.parametrize("name", LOGS)
@settings(max_examples=8)
@given(edits=EDITS)
def test_damaged_lines_read_alike_both_ways(name, edits):
    clean = LOGS[name].encode()
    form = text_format("log", clean, ReadOptions())
    lines = clean.splitlines()[-3:]
    content = clean
    for which, column, character in edits:
        line = bytearray(lines[which % 3])
        line[column % len(line)] = character
        content += line + b"\n"
    assert rows_of(form, [content], 1) == rows_of(form, [content], np.inf)


@given(size=st.integers(1, 120))
def test_where_the_file_is_cut_into_pieces_does_not_matter(size):
    content = (LOGS["candump"] * 4).encode()
    form = text_format("log", content, ReadOptions())
    pieces = [content[start : start + size] for start in range(0, len(content), size)]
    assert rows_of(form, pieces, 8) == rows_of(form, [content], 8)
