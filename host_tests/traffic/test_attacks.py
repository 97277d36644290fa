from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.errors import InputError
from canwarden.fields import Field, Layout
from canwarden.traffic import MESSAGES, Attacker, Kind, NoTargetError, drive, true_signals

CLEAN = drive(30, seed=3)
LAYOUTS = {
    message.can_id: Layout(
        signals=tuple(signal.field for signal in message.signals if signal.field.width > 4),
        codes=tuple(signal.field for signal in message.signals if signal.field.width <= 4),
        counters=(message.counter,) if message.counter else (),
        checksum=message.checksum,
    )
    for message in MESSAGES
}
SPEED_ID, SPEED = true_signals("speed_kmh")[0][0], true_signals("speed_kmh")[0][1].field
MASQUERADES = [kind for kind in Kind if kind.is_masquerade]


def attacked(kind, *span, seed=0, capture=CLEAN, **options):
    attacker = Attacker(capture, LAYOUTS, seed)
    attack = attacker.plan(kind, *span, **options)
    return attack, attacker.apply([attack])


def rows_of(capture):
    return list(zip(capture.t_us.tolist(), capture.ids.tolist(), capture.payloads.tolist(), strict=True))


def speeds(capture, start_s=10, end_s=15):
    frames = capture.between(start_s, end_s)
    return SPEED.read(frames.payloads[frames.ids == SPEED_ID])


@given(st.sampled_from(Kind), st.integers(0, 1000))
def test_labels_mark_exactly_the_frames_that_differ_and_lie_in_the_attack(kind, seed):
    attack, result = attacked(kind, seed=seed)
    assert np.array_equal(
        result.labels,
        ~np.isin(
            result.t_us ^ result.payloads.view(np.int64) ^ result.ids << 20,
            CLEAN.t_us ^ CLEAN.payloads.view(np.int64) ^ CLEAN.ids << 20,
        ),
    )
    assert result.labels.any() or len(result) < len(CLEAN)
    assert (np.diff(result.t_us) >= 0).all()
    assert not (result.payloads >> 8 * result.lengths.astype(np.uint64))[result.lengths < 8].any()
    times = result.seconds[result.labels]
    assert ((times >= attack.start_s) & (times <= attack.end_s + 0.001)).all()


@pytest.mark.parametrize("kind", Kind)
def test_a_seed_fixes_the_attack(kind):
    first, again, other = (attacked(kind, seed=seed)[1] for seed in (1, 1, 2))
    assert rows_of(first) == rows_of(again) != rows_of(other)


@pytest.mark.parametrize("kind", [Kind.FLOOD, Kind.FUZZING, Kind.FABRICATION, Kind.REPLAY])
def test_injection_leaves_the_genuine_frames_alone_and_keeps_its_rate(kind):
    _, result = attacked(kind, 10, 5, rate_hz=40)
    assert rows_of(result.without_attacks()) == rows_of(CLEAN)
    assert result.labels.sum() == 200


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("kind", MASQUERADES)
def test_a_masquerade_keeps_timing_counter_and_checksum(kind, known):
    attacker = Attacker(CLEAN, LAYOUTS if known else None)
    result = attacker.apply([attacker.plan(kind, 10, 15, can_id=SPEED_ID)])
    assert np.array_equal(result.t_us, CLEAN.t_us)
    assert set(result.ids[result.labels]) == {SPEED_ID}
    forged, genuine = result.payloads[result.labels], CLEAN.payloads[result.labels]
    counter = LAYOUTS[SPEED_ID].counters[0].field
    assert np.array_equal(counter.read(forged), counter.read(genuine))
    data = forged.view(np.uint8).reshape(-1, 8)
    assert np.array_equal((data[:, :7].sum(axis=1) + 0xBC) % 256, data[:, 7])


def test_each_masquerade_has_its_shape():
    def forged(kind, **options):
        return speeds(attacked(kind, 10, 5, can_id=SPEED_ID, field=SPEED, **options)[1])

    true = speeds(CLEAN)
    assert set(forged(Kind.CONSTANT, amount=1234)) == {1234}
    assert set(forged(Kind.OFFSET, amount=500) - true) == {500}
    assert forged(Kind.DRIFT, amount=100) - true == pytest.approx(np.linspace(0, 500, len(true)), abs=3)
    assert set(forged(Kind.FREEZE)) == {speeds(CLEAN, 9, 10)[-1]}
    assert forged(Kind.PLAYBACK, amount=6) == pytest.approx(speeds(CLEAN, 4, 9), abs=25)
    assert set(forged(Kind.FLAG) ^ true) == {1}
    assert set(forged(Kind.OFFSET, amount=70_000)) == {0xFFFF}
    assert set(forged(Kind.OFFSET, amount=70_000, in_range=True)) == {speeds(CLEAN, 0, 30).max()}


def test_fabrication_answers_each_genuine_frame_with_the_next_count():
    _, result = attacked(Kind.FABRICATION, 10, 5, can_id=SPEED_ID, field=SPEED, amount=9999)
    rows = np.flatnonzero(result.ids == SPEED_ID)
    forged = np.flatnonzero(result.labels[rows])
    counts = LAYOUTS[SPEED_ID].counters[0].field.read(result.payloads[rows])
    assert set(np.diff(forged)) == {2}
    assert set((counts[forged] - counts[forged - 1]) % 16) == {1}
    assert set(SPEED.read(result.payloads[rows[forged]])) == {9999}


def test_a_replayed_sequence_is_a_run_of_earlier_frames_with_their_spacing():
    _, result = attacked(Kind.REPLAY, 20, 1, sequence=10)
    replayed = result[result.labels]
    runs = [CLEAN[row : row + 10] for row in np.flatnonzero(CLEAN.payloads == replayed.payloads[0])]
    assert len(replayed) == 10
    assert any(
        run.t_us[-1] < replayed.t_us[0]
        and np.array_equal(run.payloads, replayed.payloads)
        and np.array_equal(run.seconds, replayed.seconds)
        for run in runs
    )


def test_suspension_removes_one_id_for_its_span():
    _, result = attacked(Kind.SUSPENSION, 10, 5, can_id=SPEED_ID)
    assert len(speeds(result)) == 0
    assert len(CLEAN) - len(result) == len(speeds(CLEAN))


def test_earlier_labels_stay_and_their_frames_are_not_replayed():
    _, flooded = attacked(Kind.FLOOD, 0, 10)
    _, result = attacked(Kind.REPLAY, 15, 10, capture=flooded, rate_hz=20)
    assert result.labels.sum() == flooded.labels.sum() + 200
    assert (result.ids == 0).sum() == flooded.labels.sum()


def test_a_campaign_takes_the_kinds_in_turn_and_passes_over_those_with_no_target():
    assert [attack.kind for attack in Attacker(CLEAN, LAYOUTS).campaign(Kind, 1.3, 1.4)] == list(Kind)
    blank = replace(CLEAN, payloads=np.zeros_like(CLEAN.payloads))
    assert not any(attack.kind.is_masquerade for attack in Attacker(blank).campaign(Kind, 1.3, 1.4))
    with pytest.raises(NoTargetError):
        Attacker(blank).plan(Kind.OFFSET)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("flood", {"start_s": 99}, "no attack can start"),
        ("flood", {"duration_s": 0}, "longer than 0"),
        ("flood", {"rate_hz": 1e9}, "frames a second"),
        ("replay", {"sequence": 0}, "frames a second"),
        ("suspension", {"can_id": 0x7FF}, "no data frames of 0x7FF"),
        ("suspension", {"rate_hz": 5}, "takes no rate"),
        ("masquerade-constant", {"field": SPEED}, "name that too"),
        ("masquerade-constant", {"can_id": 0x140, "field": Field(32, 8)}, "past the 3 bytes"),
        ("masquerade-constant", {"can_id": 0x140, "field": Field(0, 8), "amount": 256}, "holds 0 to 255"),
        ("masquerade-offset", {"amount": np.nan}, "more than any field"),
        ("masquerade-offset", {"amount": 0}, "change no frame"),
    ],
)
def test_an_impossible_attack_is_refused(kind, options, cause):
    with pytest.raises(InputError, match=cause):
        Attacker(CLEAN, LAYOUTS).plan(kind, **options)
