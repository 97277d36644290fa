import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.capture import batches
from canwarden.capture.tables import read_table
from canwarden.errors import InputError


@pytest.mark.parametrize(
    "content",
    [
        "name,x\na b,1.5\nc,-2\n",
        "\ufeffNAME;X\r\na b;1,5\r\n;\r\nc;-2\r\n",
        "Readings, March\n\nx (m)\tName\n1.5\ta b\n\n-2\tc",
        'sep=,\n"name" , "x",\n"a b","1,5",\nname,x,\n c , -2e0\n'.replace('" ,', '",'),
        'name x\r"a b" 1.5\rc   -2\r',
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(saved, content):
    table = read_table(saved(content), ["name", "x"])
    assert table.text("name") == ["a b", "c"]
    assert table.numbers("x").tolist() == [1.5, -2]
    assert "y" not in table
    (batch,) = batches.read_batches(saved(content), ["name", "x"])
    assert batch.codes("name")[0] == ["a b", "c"]
    assert batch.numbers("x").tolist() == [1.5, -2]


def test_rows_know_their_lines(saved):
    table = read_table(saved('title\nname,x\n"two\nlines",1\n\nc,\n'), ["name"])
    assert table.text("name") == ["two\nlines", "c"]
    assert table.lines == [3, 6]
    assert table.numbers("x", empty=0).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("name,y\na,1\n", "no column 'x'; line 1 names name, y"),
        ("name,x\na,1\nb,abc\n", "line 3: x is 'abc'"),
        ("name,x\na,nan\n", "not a number"),
        ("name,x\na,1,5\n", "line 2: has 3 cells"),
        ('name,x\na,"1,234"\n', "ambiguous"),
        ("name;x\na;1,5\nb;1.234\n", "line 3: .*ambiguous"),
        ('name,x\n"a,1\nb,2\n', "line 2: a quoted cell"),
        ("name,x,x\na,1,2\n", "more than one"),
        ("name,x\né,1\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(content), ["name", "x"]).numbers("x")
    with pytest.raises(InputError, match=cause):
        next(batches.read_batches(saved(content), ["name", "x"])).numbers("x")


def test_a_title_is_not_taken_for_a_header(saved):
    table = read_table(saved("Fault description list\nid,description\n1,a b\n"), ["description"])
    assert table.text("description") == ["a b"]


ROWS = ["a,1", " a ,NaN", "b,", '"c\n\nd",2', "", ",", "name,x", "e,n/a,,", '"f","3,5"', 'g 5",4']


@given(rows=st.lists(st.sampled_from(ROWS), max_size=40), size=st.integers(1, 50))
def test_batches_of_any_size_hold_the_same_rows(tmp_path_factory, rows, size):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_text("\n".join(["name,x", *rows]))
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_BATCH_CHARACTERS", size)
        patch.setattr(batches, "MAX_TITLE_LINES", 1)
        for batch in batches.read_batches(path, ["x"]):
            names, codes = batch.codes("name")
            found += zip(
                batch.lines, [names[code] for code in codes], batch.numbers("x", empty=0), strict=True
            )
    table = read_table(path, ["x"])
    assert found == list(zip(table.lines, table.text("name"), table.numbers("x", empty=0), strict=True))
