import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden import traffic
from canwarden.fields import Field
from canwarden.signals.mapper import map_messages
from canwarden.signals.topology import CONVOLUTIONS, convolve, diagrams, field_cloud, summarise
from canwarden.signals.traces import join_captures


def test_there_are_716_convolutions_as_published():
    widths = [field.width for field in CONVOLUTIONS]
    assert {width: widths.count(width) for width in widths} == {4: 122, 8: 228, 12: 106, 16: 196, 1: 64}


@given(st.integers(0, 2**64 - 1))
def test_each_column_is_its_window_read_as_a_field(number):
    payloads = np.array([number], dtype=np.uint64)
    assert convolve(payloads)[0].tolist() == [f.read(payloads)[0] / 2**f.width for f in CONVOLUTIONS]


def test_a_circle_has_one_lasting_loop():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    summary = summarise(diagrams(np.column_stack([np.cos(angles), np.sin(angles)])))
    assert len(summary) == 23
    assert summary["entropy_h0"] == pytest.approx(np.log2(23))  # equal gaps between the points
    assert (summary["betti_h1_0.1"], summary["betti_h1_0.45"], summary["entropy_h1"]) == (0, 1, 0)
    assert sum(summary[f"image_h1_{pixel}"] for pixel in range(4)) > 0.5


def test_a_cloud_comes_from_the_100_steps_that_move():
    values = np.concatenate([np.zeros(1000), np.arange(1000.0)])
    assert field_cloud(Field(8, 16), values).shape == (100, 716)


@pytest.mark.parametrize("values", [np.zeros(300), np.arange(10.0)])
def test_a_resting_or_short_field_still_has_features(values):
    assert np.isfinite(list(summarise(diagrams(field_cloud(Field(0, 8), values))).values())).all()


def test_mapper_groups_the_messages_that_end_in_a_checksum():
    graph = map_messages(join_captures([traffic.drive(20)]))
    (cluster,) = [cluster for cluster in graph.clusters if 0x0A0 in cluster.ids]
    checked = {message.can_id for message in traffic.MESSAGES if message.checksum}
    assert len(cluster.ids) > 1
    assert set(cluster.ids) <= checked
    window, excess = cluster.columns[0]
    assert window.mask >> 48
    assert excess > 0
