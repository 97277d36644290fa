"""Planning attacks on a capture, by filling in at random whatever the user leaves open, and making them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import Capture, format_id
from canwarden.errors import InputError
from canwarden.fields import Field, Layout, find_layouts
from canwarden.traffic.attacks import Attack, Kind, Victim, check_options, edit_for, field_limits
from canwarden.traffic.edits import Edit, apply_edits, labels_of

logger = logging.getLogger(__name__)

DURATION_S = 5.0
_RATE_HZ = {Kind.FLOOD: 2000.0, Kind.FUZZING: 200.0, Kind.REPLAY: 1.0}  # a flood takes half of 500 kbit/s
_ANY_ID = (Kind.FLOOD, Kind.FUZZING, Kind.REPLAY)
_NEEDS_FIELD = (Kind.FABRICATION, Kind.CONSTANT, Kind.OFFSET, Kind.DRIFT, Kind.FLAG)
_OFFSET_SHARE = 1 / 3  # of the range that the field covers in the capture
_DRIFT_SHARE_PER_S = 1 / 8
_TRIES = 100  # random plans that may change nothing, such as freezing a signal at rest, before giving up


class NoTargetError(InputError):
    """The capture has nothing that this attack could change."""


class Aim(TypedDict, total=False):
    """What a user may fix about an attack, as in `Attack`. None leaves it to chance."""

    can_id: int | None
    field: Field | None
    amount: float | None
    rate_hz: float | None
    sequence: int
    in_range: bool  # keeps an offset or a drift to the values that the capture has


class Attacker:
    """Makes labelled attacks on one capture. The same seed and calls give the same frames.

    `layouts` say where each ID's signals, counters and checksum lie. Without them, they are worked out from
    the capture when an attack first needs them.
    """

    def __init__(self, capture: Capture, layouts: Mapping[int, Layout] | None = None, seed: int = 0) -> None:
        if not capture.duration_s:
            raise InputError(f"{capture.name}: there is no traffic to attack")
        self._capture = capture
        self._known_layouts = layouts
        self._rng = np.random.default_rng(seed)

    def plan(
        self,
        kind: Kind | str,
        start_s: float | None = None,
        duration_s: float | None = None,
        **aim: Unpack[Aim],
    ) -> Attack:
        """An attack that changes at least one frame."""
        if unknown := aim.keys() - Aim.__optional_keys__:
            raise TypeError(f"an attack has no option {unknown.pop()!r}")
        kind, amount, rate_hz = Kind(kind), aim.get("amount"), aim.get("rate_hz")
        wanted = Attack(kind, 0, 0, aim.get("can_id"), aim.get("field"), amount or 0)
        rate_hz = _RATE_HZ.get(kind) if rate_hz is None else rate_hz
        wanted = replace(wanted, rate_hz=rate_hz, sequence=aim.get("sequence", 1))
        for _ in range(_TRIES):
            begin_s, end_s = self._span(start_s, duration_s)
            attack = replace(wanted, start_s=begin_s, end_s=end_s)
            self._check(attack)
            attack = self._aimed(attack)
            if amount is None:
                attack = replace(attack, amount=self._amount(attack))
            if aim.get("in_range") and attack.field:
                attack = replace(attack, limits=self._range(attack))
            if self.frames_touched(attack):
                return attack
        raise NoTargetError(f"{self._capture.name}: a {kind} attack there would change no frame")

    def campaign(
        self, kinds: Iterable[Kind | str] = Kind, duration_s: float = DURATION_S, pause_s: float = DURATION_S
    ) -> list[Attack]:
        """Attacks of each kind in turn, from end to end of the capture, with a pause before each.

        A turn passes if there is nothing for that kind to change.
        """
        turns = list(kinds)
        attacks = []
        for turn in range(int(self._capture.duration_s / (pause_s + duration_s))):
            start_s = pause_s + turn * (pause_s + duration_s)
            try:
                attacks.append(self.plan(turns[turn % len(turns)], start_s, duration_s))
            except NoTargetError:
                continue
        return attacks

    def spread(
        self,
        kinds: Sequence[Kind | str] | None = None,
        start_s: float | None = None,
        duration_s: float | None = None,
        **aim: Unpack[Aim],
    ) -> list[Attack]:
        """One attack of each kind, evenly spaced from `start_s` on. None is all kinds that have a target."""
        turns = list(Kind) if kinds is None else kinds
        if len(turns) <= 1:
            return [self.plan(kind, start_s, duration_s, **aim) for kind in turns]
        total_s = self._capture.duration_s
        if start_s is None:
            start_s = total_s / (len(turns) + 1)
        slot_s = (total_s - start_s) / len(turns)
        if duration_s is None:
            duration_s = round(min(DURATION_S, slot_s / 2), 3)
        if not 0 < duration_s <= slot_s:
            raise InputError(
                f"{self._capture.name}: {len(turns)} such attacks do not fit in its {total_s:g} s"
            )
        attacks = []
        for turn, kind in enumerate(turns):
            try:
                attacks.append(self.plan(kind, round(start_s + turn * slot_s, 3), duration_s, **aim))
            except NoTargetError as error:
                if kinds is not None:
                    raise
                logger.warning(f"{error}; it is left out")
        return attacks

    def apply(self, attacks: Sequence[Attack]) -> Capture:
        """The capture under these attacks. Each sees only genuine frames, not the others' work."""
        return apply_edits(self._capture, [self._edit(attack) for attack in attacks])

    def frames_touched(self, attack: Attack) -> int:
        """How many frames the attack adds, alters or removes."""
        return len(self._edit(attack))

    def _edit(self, attack: Attack) -> Edit:
        layout = Layout()
        if attack.can_id is not None and (attack.kind.is_masquerade or attack.kind == Kind.FABRICATION):
            layout = self._layouts.get(attack.can_id, layout)
        victim = Victim(self._capture, self._rows(attack.can_id), layout)
        return edit_for(attack, victim)

    @cached_property
    def _layouts(self) -> Mapping[int, Layout]:
        if self._known_layouts is None:
            return find_layouts([self._capture])
        return self._known_layouts

    @cached_property
    def _genuine_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(~labels_of(self._capture) & ~self._capture.remote)

    @cached_property
    def _rows_by_id(self) -> dict[int, NDArray[np.intp]]:
        genuine = self._capture[self._genuine_rows]
        return {can_id: self._genuine_rows[rows] for can_id, rows in genuine.rows_by_id().items()}

    def _rows(self, can_id: int | None) -> NDArray[np.intp]:
        return self._genuine_rows if can_id is None else self._rows_by_id.get(can_id, np.empty(0, np.intp))

    def _span(self, start_s: float | None, duration_s: float | None) -> tuple[float, float]:
        """By default an attack leaves the first quarter of the capture alone, for a detector to settle."""
        total_s = self._capture.duration_s
        if duration_s is None:
            duration_s = min(DURATION_S, total_s / 2)
        if not duration_s > 0:
            raise InputError(f"an attack must last longer than 0 s, not {duration_s:g} s")
        if start_s is None:
            latest_s = max(total_s - duration_s, 0)
            start_s = round(self._rng.uniform(min(total_s / 4, latest_s), latest_s), 3)
        if not 0 <= start_s < total_s:
            raise InputError(
                f"{self._capture.name} lasts {total_s:g} s, so no attack can start at {start_s:g} s"
            )
        return start_s, round(min(start_s + duration_s, total_s), 6)

    def _check(self, attack: Attack) -> None:
        check_options(attack)
        needs_frames = attack.kind not in (Kind.FLOOD, Kind.FUZZING)
        if needs_frames and attack.can_id is not None and attack.can_id not in self._rows_by_id:
            raise InputError(f"{self._capture.name} has no data frames of {format_id(attack.can_id)}")

    def _aimed(self, attack: Attack) -> Attack:
        """The attack with a seed, and with an ID and a field if it needs them."""
        attack = replace(attack, seed=int(self._rng.integers(1 << 32)))
        if attack.kind == Kind.FLOOD:
            return replace(attack, can_id=attack.can_id or 0)
        if attack.kind in _ANY_ID:
            return attack
        if attack.field:
            self._check_fit(attack, attack.field)
            return attack
        can_ids = list(self._rows_by_id) if attack.can_id is None else [attack.can_id]
        targets = [(can_id, field) for can_id in can_ids for field in self._fields(attack.kind, can_id)]
        if not targets and attack.kind in _NEEDS_FIELD and attack.kind != Kind.FABRICATION:
            where = "" if attack.can_id is None else f" in {format_id(attack.can_id)}"
            raise NoTargetError(f"{self._capture.name}: no field{where} suits a {attack.kind} attack")
        if not can_ids:
            raise NoTargetError(f"{self._capture.name} has no genuine data frames")
        if not targets:
            return replace(attack, can_id=can_ids[self._rng.integers(len(can_ids))])
        can_id, field = targets[self._rng.integers(len(targets))]
        attack = replace(attack, can_id=can_id)
        if attack.kind in _NEEDS_FIELD:
            self._check_fit(attack, field)
            return replace(attack, field=field)
        return attack

    def _fields(self, kind: Kind, can_id: int) -> Sequence[Field]:
        if kind == Kind.SUSPENSION:
            return ()
        layout = self._layouts.get(can_id, Layout())
        if kind == Kind.FLAG:
            return [code for code in layout.codes if code.width == 1] or layout.codes
        return layout.signals + layout.codes if kind == Kind.FABRICATION else layout.signals

    def _check_fit(self, attack: Attack, field: Field) -> None:
        length = int(self._capture.lengths[self._rows(attack.can_id)].max())
        if field.mask >> 8 * length:
            raise InputError(f"the field lies past the {length} bytes of {format_id(attack.can_id or 0)}")
        low, high = field_limits(field)
        if attack.kind in (Kind.CONSTANT, Kind.FABRICATION) and not low <= attack.amount <= high:
            raise InputError(f"the field holds {low} to {high}, not {attack.amount:g}")

    def _range(self, attack: Attack) -> tuple[int, int]:
        assert attack.field
        values = attack.field.read(self._capture.payloads[self._rows(attack.can_id)])
        return int(values.min()), int(values.max())

    def _amount(self, attack: Attack) -> float:
        if attack.kind == Kind.PLAYBACK:
            return round(self._rng.uniform(attack.start_s / 2, attack.start_s), 3)
        if attack.field is None or attack.kind in (Kind.FLAG, Kind.FREEZE):
            return 0
        low, high = self._range(attack)
        if attack.kind in (Kind.CONSTANT, Kind.FABRICATION):
            return int(self._rng.integers(low, high + 1))
        share = _OFFSET_SHARE if attack.kind == Kind.OFFSET else _DRIFT_SHARE_PER_S
        return int(self._rng.choice([-1, 1])) * round(max(share * (high - low), 1), 2)
