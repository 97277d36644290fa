from pathlib import Path

import cantools
import numpy as np
import pytest

from canwarden.capture import EXTENDED
from canwarden.errors import InputError
from canwarden.fields.dbc import read_dbc


def message(can_id, *signals):
    lines = [f' SG_ {signal} (1,0) [0|0] "" ECU\n' for signal in signals]
    return f"BO_ {can_id} M{can_id}: 8 ECU\n{''.join(lines)}\n"


def decode(message, data):
    payloads = np.array([int.from_bytes(bytes.fromhex(data), "little")], np.uint64)
    return {signal.field.name: signal.decode(payloads)[0] for signal in message.signals}


def test_overlapping_signals_all_decode():
    messages = read_dbc(Path(__file__).with_name("cases") / "overlapping_signals.dbc")
    assert decode(messages[528], "81") == {"AllLamps": 129, "LeftLamp": 1}
    assert decode(messages[544], "1234") == {"Speed": pytest.approx(46.6)}
    assert [field.name for field in messages[528].fields] == ["LeftLamp"]


def test_one_bad_message_does_not_lose_the_rest(saved, notices):
    messages = read_dbc(saved(message(1, "A : 0|8@1+") + message(2, "B : 0|?@1+") + message(3, "C : 0|8@1+")))
    assert list(messages) == [1, 3]
    assert "line 4" in notices[0]


def test_a_wide_id_has_29_bits_with_or_without_its_flag(saved):
    assert list(read_dbc(saved(message(0x1E36001E) + message(EXTENDED | 5)))) == [0x9E36001E, EXTENDED | 5]


def test_multiplexed_and_float_signals_decode_but_are_no_fields(saved):
    text = message(1, "Page M : 0|8@1+", "A m0 : 8|8@1+", "B m1 : 8|8@1-", "F : 32|32@1-")
    (found,) = read_dbc(saved(text + "SIG_VALTYPE_ 1 F : 1;\n")).values()
    expected = {"Page": 1, "A": np.nan, "B": -1, "F": 1.5}
    assert decode(found, "01FF00000000C03F") == pytest.approx(expected, nan_ok=True)
    assert [field.name for field in found.fields] == ["Page"]


def test_another_kind_of_file_is_refused(saved):
    with pytest.raises(InputError, match="not a DBC"):
        read_dbc(saved("(1.0) can0 100#00\n"))


def test_every_real_dbc_loads_whole(shared_data, notices):
    for path in shared_data.glob("vehicles/*/*.dbc"):
        lines = [line for line in path.read_bytes().splitlines() if line.startswith(b"BO_ ")]
        assert len(read_dbc(path)) == sum(b"INDEPENDENT" not in line for line in lines), path
    assert not notices


@pytest.mark.parametrize(
    "name", ["toyota_rav4_2017/toyota_new_mc_pt_generated", "nissan_leaf_ze0/EV-can_ZE0"]
)
def test_cantools_decodes_the_same_values(shared_data, name):
    path = shared_data / "vehicles" / f"{name}.dbc"
    messages, random = read_dbc(path), np.random.default_rng(0)
    compared = 0
    for theirs in cantools.database.load_file(path, strict=False).messages:
        data = random.bytes(theirs.length)
        try:
            expected = theirs.decode(data, decode_choices=False)
        except cantools.database.Error:
            continue
        ours = decode(messages[theirs.frame_id | EXTENDED * theirs.is_extended_frame], data.hex())
        assert {signal: ours[signal] for signal in expected} == pytest.approx(expected)
        compared += len(expected)
    assert compared > 50
