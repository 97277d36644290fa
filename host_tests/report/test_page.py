import csv
import io
import re

import numpy as np
import pytest

from canwarden.report.figures import thinned
from canwarden.report.page import Page
from canwarden.report.tables import Table

HOSTILE = r"<script>alert(1)</script> $\nonsense{$"


def full_page(text, **options):
    page = Page(text, text, **options)
    for add in (page.heading, page.subheading, page.text, page.note):
        add(text)
    page.bullets([text])
    page.facts({text: text})
    page.table([text], [[text]], text, name="numbers")
    with page.figure(text, name="line") as figure:
        figure.subplots().set_title(text)
    return page


def test_text_stays_text_and_the_page_loads_nothing():
    html = full_page(HOSTILE).to_html()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 15
    assert [link[:5] for link in re.findall('(?:src|href)="([^"]*)"', html)] == ["data:"]


def test_exports_lie_beside_the_page_and_repeat_exactly(tmp_path):
    for folder in "ab":
        full_page("words", exports=True).save(tmp_path / folder / "index.html")
    links = re.findall('href="([^"]*)"', (tmp_path / "a/index.html").read_text())
    assert sorted(links) == ["figures/line.pdf", "tables/numbers.csv", "tables/numbers.tex"]
    for name in [*links, "index.html"]:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert (tmp_path / "a/figures/line.pdf").read_bytes().startswith(b"%PDF")


def test_a_table_rounds_for_readers_and_not_for_programs():
    table = Table(["file", ("share", ".0%"), "frames"], [["=a_b&c", 0.12345, 12000], ["d", np.nan, None]])
    assert table.texts[0] == ["=a_b&c", "12%", "12,000"]
    assert list(csv.reader(io.StringIO(table.to_csv())))[1:] == [
        ["'=a_b&c", "0.12345", "12000"],
        ["d", "", ""],
    ]
    assert r"{lrr}" in table.to_latex()
    assert "=a\\_b\\&c & 12\\% & 12,000 \\\\\nd & -- & -- \\\\" in table.to_latex()


@pytest.mark.parametrize("count", [10, 100_003])
def test_thinning_keeps_spikes_and_ends(count):
    y = np.zeros(count)
    y[[3, count - 2]] = 5, -7
    x, kept = thinned(np.arange(count), y)
    assert len(x) < 4000
    assert (x[0], x[-1], kept.max(), kept.min()) == (0, count - 1, 5, -7)
