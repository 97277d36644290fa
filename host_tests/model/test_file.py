import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.errors import InputError
from canwarden.model import load_model, parse_model
from host_tests.detector.made_up import model_with, random_scorer

FOREST = model_with(random_scorer("forest", 0))


def edited(model, *path, value):
    document = node = json.loads(model.to_json())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize("kind", ["timing", "rules", "hybrid", "tree", "forest", "network"])
def test_a_saved_model_loads_the_same(kind, tmp_path):
    model = model_with(random_scorer(kind, 1))
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == model


def test_an_editors_byte_order_mark_and_line_ends_change_nothing():
    content = b"\xef\xbb\xbf" + FOREST.to_json().replace(b"\n", b"\r\n")
    assert parse_model(content, "m").hash == FOREST.hash


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["version"], 2, "format version 2, which is newer"),
        (["format"], "other", "not a canwarden model"),
        (["profiles"], [], "length >= 1"),
        (["profiles", 0, "id"], "0x100 */ evil();", r"profiles\[0\].id"),
        (["profiles", 0, "id"], "0x100\n", r"profiles\[0\].id"),
        (["profiles", 0, "id"], "0x7FF", "two profiles"),
        (["profiles", 0, "period_us"], 0, "period_us"),
        (["profiles", 0, "jitter_us"], 4001, "jitter is too large"),
        (["profiles", 0, "signals", 0, "field", "shift"], 49, "within the payload"),
        (["profiles", 0, "counters", 0, "modulus"], 0, "counter is impossible"),
        (["profiles", 0, "lengths"], [7], "CRC is one byte"),
        (["scorer", "trees", 0, "feature"], "x]); evil(", "Invalid enum value"),
        (["scorer", "trees", 0, "at_most"], 256, "<= 255"),
        (["scorer", "kind"], "rules", "do not suit"),
    ],
)
def test_a_bad_model_is_refused_with_its_place_and_cause(path, value, cause):
    with pytest.raises(InputError, match=f"^m.json: .*{cause}"):
        parse_model(edited(FOREST, *path, value=value), "m.json")


@pytest.mark.parametrize("depth", [30, 100_000])
def test_a_tree_that_is_too_deep_is_refused(depth):
    tree = '{"feature":"slots","at_most":1,"then":0,"otherwise":' * depth + "0" + "}" * depth
    with pytest.raises(InputError):
        parse_model(edited(FOREST, "scorer", "trees", value=["@"]).replace(b'"@"', tree.encode()), "m")


@given(st.data())
def test_a_cut_model_is_refused(data):
    content = FOREST.to_json()
    with pytest.raises(InputError, match="damaged"):
        parse_model(content[: data.draw(st.integers(0, len(content) - 2))], "m")


def test_a_stored_file_of_format_1_opens_whole():
    stored = Path(__file__).with_name("format_1.json")
    assert json.loads(load_model(stored).to_json()) == json.loads(stored.read_bytes())
