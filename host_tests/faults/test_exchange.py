import csv
import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.errors import InputError
from canwarden.faults import Fault
from canwarden.faults.exchange import Columns, read_faults, write_faults

EXPECTED = [Fault("Tür klemmt, often", "Body", id="007"), Fault("Horn is silent", id="8")]


@pytest.fixture
def read(tmp_path):
    def read_text(content, columns=None):
        path = tmp_path / "faults.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_faults(path, columns)

    return read_text


@pytest.mark.parametrize(
    "content",
    [
        'id,description,class\n007,"Tür klemmt, often",Body\n8,Horn is silent,\n',
        "\ufeffID;Description;Class\r\n007;Tür klemmt, often;Body\r\n;;\r\n8;Horn is silent\r\n",
        "Our faults\n\nClass\tid\tDESCRIPTION\nBody\t007\tTür klemmt, often\n\t8\tHorn is silent",
        "Fault description list\nid;description;class\n007;Tür klemmt, often;Body\n8;Horn is silent;\n",
        '{"id": "007", "description": "Tür klemmt, often", "class": "Body"}\n\n'
        '{"ID": 8, "Description": "Horn is silent", "class": null, "km": [1]}',
        gzip.compress(
            "id|description|class\n007|Tür klemmt, often|Body\n8|Horn is silent|".encode(), mtime=0
        ),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == EXPECTED


def test_a_pipe_is_read_once():
    outlet, inlet = os.pipe()
    with os.fdopen(outlet, "rb"):
        with os.fdopen(inlet, "w") as pipe:
            pipe.write("id,description\n1,horn\n")
        assert read_faults(f"/dev/fd/{outlet}") == [Fault("horn", id="1")]


def test_columns_may_have_other_names_and_be_joined(read):
    columns = Columns(["title", "text"], id="no", fault_class="part", cause="why", fix="how")
    assert read("no,title,text,part,why,how\n1,a,b,c,d,e", columns) == [Fault("a b", "c", "d", "e", "1")]


@pytest.mark.parametrize(
    "content",
    [
        "P0420 - Catalyst worn, bank 1\n\x1b[32mU0100 - Lost ECM\x1b[0m\n",
        "Codes of 2024\n\np0420: Catalyst worn, bank 1\r\n# network\nU0100\tLost ECM",
        'Code,Meaning\nP0420,"Catalyst worn, bank 1"\nU0100,Lost ECM\n',
        '"P0420";"Catalyst worn, bank 1";\n;;\n"U0100";"Lost ECM";\n',
    ],
)
def test_lists_of_trouble_codes(read, content):
    assert read(content) == [
        Fault("P0420 Catalyst worn, bank 1", "Powertrain", id="P0420"),
        Fault("U0100 Lost ECM", "Network", id="U0100"),
    ]


def test_a_code_with_two_meanings_keeps_both(read):
    assert [fault.id for fault in read("P1682 Pump\nP1682 Relay\nP1682 Pump")] == [
        "P1682",
        "P1682/2",
        "P1682",
    ]


def test_a_table_whose_rows_start_with_codes_is_a_table(read):
    assert read("description,fix\nP0420 is set,New probe") == [Fault("P0420 is set", fix="New probe")]
    assert read("code,description,fix\nP0420,Worn,New probe") == [Fault("P0420 Worn", fix="New probe")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,text\n1,horn", "description"),
        ("id,description\n1,horn\n2,", "line 3: the description is empty"),
        ("id,description\n1,horn\n1,lamp", "line 3: the id '1' is that of another fault, on line 2"),
        ('id,description\n1,"horn\n2,lamp', "line 2: a quoted cell"),
        ('{"description": "horn"}\n{"descr', "line 2: is not a JSON object"),
        ('{"text": "horn"}', "no column 'description'"),
        ('{"description":' + "[" * 100_000, "line 1: is not a JSON object"),
        ('[{"description": "horn"}]', "JSON Lines"),
        ('{"description": "' + "x" * 100_001 + '"}', "line 1: the description has 100,001 characters"),
        ("P0420 Worn\nand so on", "line 2: is not a trouble code"),
        (b"id,description\n1,T\xfcr", "line 2 is not UTF-8"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_files_are_refused_with_the_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_exported_text_cannot_run_as_a_formula(tmp_path):
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "a;=1", "a\n=1"]
    write_faults([Fault(*[text] * 5) for text in texts], tmp_path / "out.csv")
    for separator in ",;\t":  # a spreadsheet splits at its own locale's separator
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


CELL = st.text("ab '\"=+-@;,\t\n\rü{", max_size=8)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@given(rows=st.lists(st.tuples(CELL, CELL, CELL, CELL), max_size=4))
def test_an_export_imports_as_the_same_faults(tmp_path_factory, name, rows):
    faults = [Fault(f"{description}x", *rest) for description, *rest in rows]
    path = tmp_path_factory.getbasetemp() / name
    write_faults(faults, path)
    assert read_faults(path) == faults


def test_the_real_code_lists_are_read_whole(shared_data):
    for path in (shared_data / "faults").glob("obd_*"):
        assert len(read_faults(path)) == len(gzip.decompress(path.read_bytes()).strip().splitlines())
