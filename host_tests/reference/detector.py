"""One frame's way from arrival to verdict."""

from canwarden.detector import VERDICT_DTYPE, AlarmPhase, Reason
from canwarden.model import FEATURES
from host_tests.reference import scorers
from host_tests.reference.bus import Bus
from host_tests.reference.findings import Findings
from host_tests.reference.track import Suspicion, Track


class Reference:
    def __init__(self, model, baseline=False):
        self.model = model
        self.baseline = baseline or model.scorer.kind == "timing"
        self.features_read = model.scorer.features_read
        self.studies_all = (
            model.scorer.kind in ("tree", "forest", "network") or "window_count" in self.features_read
        )
        self.index_by_id = model.index_by_id
        self.bus = Bus(model.bus_silence_us)
        self.tracks = [Track(profile, model.adapt, self.bus) for profile in model.profiles]
        self.bus.tracks = {track.profile.id: track for track in self.tracks}
        self.strangers = [Suspicion() for _ in range(8)]
        self.max_overdue = max(1, sum(profile.silence_ms > 0 for profile in model.profiles) // 3)
        self.swept_us = self.cursor = self.overdue = self.were_overdue = 0

    def step(self, t_us, can_id, length, payload, remote):
        """The verdict's members and the features, each as a tuple."""
        sweeps = (t_us - self.swept_us) % 2**32 >= 250_000 // (len(self.tracks) + 1)
        self.bus.advance(t_us % 2**32, with_chores=sweeps)
        index = self.index_by_id.get(can_id)
        if index is None:
            found = Findings(reason=Reason.UNKNOWN_ID)
            suspicion, period = self.strangers[can_id * 0x9E3779B1 % 2**32 >> 29], 0
        else:
            track = self.tracks[index]
            sweeps &= self.studies_all or self.baseline or track.is_plain(length, payload, remote)
            found = self.examine(track, length, payload, remote)
            suspicion, period = track.suspicion, track.profile.period_us

        features = dict.fromkeys(FEATURES, 0)
        kind = self.model.scorer.kind
        if not self.baseline and kind != "rules" and (kind != "hybrid" or found.doubtful):
            described = self.describe(index, found)
            described = {name: 255 if value is True else value for name, value in described.items()}
            features |= {name: min(int(described.get(name, 0)), 255) for name in self.features_read}
            score = scorers.score(self.model.scorer, features)
        else:
            score = 255 if found.reason else 0

        verdict = dict.fromkeys(VERDICT_DTYPE.names, 0)
        flag = score >= 128
        reason = (found.reason or Reason.PATTERN) if flag else Reason.NONE
        verdict.update(score=score, flag=int(flag), reason=reason, convict_previous=found.convict)
        charge = reason or found.convict
        if charge and (phase := self.accuse(suspicion, charge, period)):
            if phase == AlarmPhase.RAISED:
                self.bus.raised_us = self.bus.now_us
            check = found.check if flag else 0
            verdict.update(alarm=phase, alarm_reason=charge, alarm_check=check, alarm_id=can_id)
        if index is not None:
            self.tracks[index].closed = flag
        if sweeps and not verdict["alarm"]:
            self.sweep(verdict)
        return tuple(verdict.values()), tuple(features.values())

    def examine(self, track, length, payload, remote):
        profile = track.profile
        gap = 2**32 - 1 if track.claim is None else self.bus.since(track.last_us)
        found = Findings(track.payload, payload, gap)
        track.last_us = self.bus.now_us
        if self.baseline:
            track.claim = "on beat"
            found.reason = Reason.EARLY if gap < profile.min_gap_us else Reason.NONE
            return found
        track.plain_length = None
        found.count = track.count_in_window(self.bus.now_us)
        if not (profile.remote if remote else length in profile.lengths):
            found.object(Reason.LENGTH)
        elif not remote:
            track.judge(found)
            if track.claim and not track.latch and not track.guards.inquiring:
                track.plain_length = length
        return found

    def describe(self, index, found):
        if index is None:
            return {"id_index": 255, "malformed": True}
        profile = self.model.profiles[index]
        changed = found.before ^ found.payload
        sixteenths = abs(found.error) * 16 // profile.jitter_us
        return {
            "id_index": index,
            "gap_deviation": found.gap * 128 // profile.period_us,
            "window_count": found.count,
            "changed_bytes": 8 - changed.to_bytes(8, "little").count(0),
            "bit_flips": changed.bit_count(),
            "phase_error": max(0, 128 - sixteenths if found.error < 0 else 128 + sixteenths),
            "slots": found.slots,
            "extra": found.reason in (Reason.EARLY, Reason.FLOOD),
            "malformed": found.reason in (Reason.LENGTH, Reason.CHECKSUM),
            "miscounted": found.trips.counter,
            "calm_change": found.trips.calm,
            "step": found.excess,
            "implausible": found.reason >= Reason.JUMP,
            "doubtful": found.doubtful,
        }

    def let_lapse(self, suspicion, period):
        if self.bus.since(suspicion.accused_us) > 2_000_000 + 2 * period:
            suspicion.evidence, suspicion.alarming = 0, False

    def accuse(self, suspicion, reason, period):
        self.let_lapse(suspicion, period)
        left = max(0, suspicion.evidence - self.bus.since(suspicion.accused_us) // 32768)
        weight = 48 if reason < Reason.PATTERN else min(period // 2048 + 1, 160)
        weight //= 1 if self.bus.settled else 16
        suspicion.accused_us = self.bus.now_us
        if suspicion.alarming:
            return AlarmPhase.CONTINUES
        suspicion.evidence = min(left + weight, 256)
        suspicion.alarming = suspicion.evidence == 256
        return AlarmPhase.RAISED if suspicion.alarming else AlarmPhase.NONE

    def sweep(self, verdict):
        self.swept_us = self.bus.now_us
        if self.cursor == len(self.tracks):
            self.let_lapse(self.strangers[(self.bus.now_us >> 16) % 8], 0)
            self.bus.age()
            self.were_overdue, self.overdue, self.cursor = self.overdue, 0, 0
            return
        track = self.tracks[self.cursor]
        self.cursor += 1
        track.spent, track.holes = max(track.spent - 1, 0), max(track.holes - 1, 0)
        self.let_lapse(track.suspicion, track.profile.period_us)
        if not self.baseline and (phase := self.notice_silence(track)):
            track.suspicion.accused_us = self.bus.now_us
            verdict.update(alarm=phase, alarm_reason=Reason.SILENT, alarm_id=track.profile.can_id)

    def notice_silence(self, track):
        suspicion, limit_us = track.suspicion, track.profile.silence_ms * 1000
        if not (limit_us and track.claim and self.bus.since(track.last_us) > limit_us):
            suspicion.silent = 0
            return AlarmPhase.NONE
        self.overdue += 1
        if suspicion.silent == 3:
            return AlarmPhase.CONTINUES if suspicion.alarming else AlarmPhase.NONE
        listening = self.bus.settled and self.bus.since(self.bus.resumed_us) > limit_us
        suspicion.silent = suspicion.silent + 1 if listening else 0
        suspicion.alarming = (
            suspicion.silent == 3 and self.were_overdue <= self.max_overdue and not self.bus.stirred()
        )
        return AlarmPhase.RAISED if suspicion.alarming else AlarmPhase.NONE
