"""Sections 1 and 2: what was run on what, and how easy the data is."""

from collections import Counter
from collections.abc import Sequence

from canwarden.report.page import Page
from canwarden.report.study.words import counted
from canwarden.study.candidates import BASELINE, DEFAULT
from canwarden.study.metrics import AFTERMATH_S, EPISODE_GAP_S, Confusion, ratio
from canwarden.study.results import Results
from canwarden.study.sources import HEAD_SHARE, Source
from canwarden.study.tasks import code_digest, versions

_SHORTCUTS = {
    "unknown_id": "unknown ID",
    "fixed_payload": "fixed payload",
    "rate_rule": "too soon",
    "hard": "none: hard",
}


def write(page: Page, results: Results) -> None:
    _protocol(page, results)
    _shortcuts(page, results)


def _protocol(page: Page, results: Results) -> None:
    design = results.design
    page.heading("1. Protocol")
    recordings = len({entry.recording for entry in results.entries})
    labels = "with their labels" if design.learn_from_labels else "without their labelled frames"
    page.text(
        f"The study has {counted(len(results.entries), 'capture')} from {counted(recordings, 'recording')}. "
        f"{design.credit} Captures count as one recording if they share a name, but for “masquerade”, or "
        "any stretch of traffic; no recording is on two sides of a split. Models learn from the training "
        f"captures {labels}, and from synthetic attacks on them. Sizes are chosen on validation captures. "
        "Each test capture is tested in one fold, and no choice for that fold depends on it."
    )
    page.table(
        ["capture", "role", "attack", ("seconds", ".1f"), "frames", "IDs", "attack frames"],
        (
            (
                entry.source.name,
                entry.role.replace("_", "-"),
                survey.attack_type,
                survey.seconds,
                survey.frames,
                survey.ids,
                survey.attack_frames,
            )
            for entry in results.entries
            for survey in [entry.survey]
        ),
        "The data. A “drive” is of the built-in vehicle, and an attack after “+” is synthetic.",
        "data",
    )
    if files := [
        (entry.source.name, entry.survey.sha256) for entry in results.entries if entry.survey.sha256
    ]:
        page.table(["capture", "SHA-256"], files, "Checksums of the files, uncompressed.", "checksums")
    recording_of = {entry.source.digest: entry.recording for entry in results.entries}

    def names(sources: Sequence[Source]) -> str:
        parts = {"": "", "head": f" (first {HEAD_SHARE:.0%})", "tail": f" (last {1 - HEAD_SHARE:.0%})"}
        return ", ".join(
            dict.fromkeys(recording_of[source.digest] + parts[source.part] for source in sources)
        )

    page.table(
        ["test", "sizes learned from", "and validated on", "sizes chosen"],
        (
            (
                names(fold.test),
                names(fold.sweep_train),
                names(fold.validation),
                "; ".join(str(each) for each in results.validation.chosen[fold.name] if each.runs_on_chip),
            )
            for fold in results.folds
        ),
        "The splits, by recording. The models that are tested are then learned afresh from "
        + ("all the other recordings." if design.cross_validation else "all the training captures."),
        "splits",
    )
    page.text(
        f"F1 counts injected or altered frames. Labelled frames less than {EPISODE_GAP_S:g} s apart are one "
        f"attack. It is alarmed if an alarm on one of its IDs starts during it or within {AFTERMATH_S:g} s "
        "of its end; an alarm outside every such span is false."
    )
    settings = {"seed": design.seed, "bit rate": design.bitrate, "source digest": code_digest()} | versions()
    page.table(
        list(settings), [[str(value) for value in settings.values()]], "Seed and versions.", "versions"
    )


def _shortcuts(page: Page, results: Results) -> None:
    page.heading("2. Shortcuts in the data")
    page.text(
        "Many attack frames give themselves away: no genuine frame has their ID; they repeat one payload "
        "that no genuine frame of the ID has; or they come less than half a period after the ID's last "
        "frame. Catching those proves little. The hard subset is the other attack frames, with all the "
        "genuine ones."
    )
    rows = []
    for attack_type in results.attack_types:
        tests = results.tests(DEFAULT, attack_type)
        given_away = sum((Counter(test.shortcuts) for test in tests), Counter[str]())
        frames = sum(test.entry.survey.attack_frames for test in tests)
        rows.append([attack_type, frames, *(ratio(given_away[name], frames) for name in _SHORTCUTS)])
    shares = [(heading, ".1%") for heading in _SHORTCUTS.values()]
    page.table(
        ["attack", "attack frames", *shares],
        rows,
        "The share of attack frames with each shortcut.",
        "shortcuts",
    )

    def hard(model: str, attack_type: str | None = None) -> Confusion:
        return sum((test.outcomes[model].hard for test in results.tests(model, attack_type)), Confusion())

    if not hard(DEFAULT).attack_frames:
        page.note("Every attack frame in the test captures has a shortcut, so the hard subset is empty.")
        return
    subsets: list[tuple[str, str | None]] = [(model, None) for model in results.model_names]
    subsets += [(model, each) for each in results.attack_types for model in (BASELINE, DEFAULT)]
    page.table(
        ["attack", "model", "hard frames", "precision", "recall", "F1"],
        (
            (attack_type or "all", model, counts.attack_frames, counts.precision, counts.recall, counts.f1)
            for model, attack_type in subsets
            if (counts := hard(model, attack_type)).attack_frames
        ),
        "The hard subset, offline. All false positives remain, so precision is low where few hard frames do.",
        "hard-subset",
    )
