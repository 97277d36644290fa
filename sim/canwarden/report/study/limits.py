"""Section 7: what this run cannot show."""

from collections.abc import Iterator

from canwarden.report.page import Page
from canwarden.report.study.words import counted, span
from canwarden.study.candidates import DEFAULT
from canwarden.study.metrics import CONFIDENCE
from canwarden.study.results import Results, share_alarmed

_FEW_ATTACKS = 5  # with so few of a type, even catching all of them only shows a rate above about a half
_WEAK_F1 = 0.9


def write(page: Page, results: Results) -> None:
    page.heading("7. Limits and threats to validity")
    page.bullets([*_of_the_data(results), *_of_the_detector(results), *_of_the_method(results)])
    if results.failures:
        page.table(
            ["failure"], ([line] for line in results.failures), "What could not be read or run.", "failures"
        )


def _of_the_data(results: Results) -> Iterator[str]:
    tested = results.tests(DEFAULT)
    recordings = len({test.entry.recording for test in tested})
    yield (
        f"The tests come from {counted(recordings, 'recording')}. They say nothing of other vehicles, nor "
        "of weather, wear or manoeuvres that those recordings lack."
    )
    if drives := sum(test.entry.source.drive is not None for test in tested):
        yield f"{drives} of {len(tested)} test captures are synthetic, and more regular than real traffic."
    if injected := sum(bool(test.entry.source.inject) for test in tested):
        yield (
            f"{injected} of {len(tested)} test captures have synthetic attacks, from the generator that the "
            "scorers were trained on. No ECU reacts to them."
        )
    alarms = results.false_alarms(DEFAULT)
    yield (
        f"False alarms were watched for {span(alarms.hours)}. Seeing {alarms.count:,} only shows a rate "
        f"under {alarms.interval[1]:.1f} an hour, with {(1 + CONFIDENCE) / 2:.0%} confidence, and only if "
        "they come independently. Captures of one recording are counted once."
    )
    if rare := [
        name for name in results.attack_types if results.summary(DEFAULT, name).attacks < _FEW_ATTACKS
    ]:
        yield (
            f"There are fewer than {_FEW_ATTACKS} attacks of these types: {', '.join(rare)}. The frames of "
            "one attack are not independent, so F1 has no interval."
        )
    if frames := sum(test.entry.survey.attack_frames for test in tested):
        hard = sum(test.shortcuts.get("hard", 0) for test in tested)
        yield f"{1 - hard / frames:.1%} of the attack frames have a shortcut that an attacker could avoid."
    else:
        yield "The test captures have no labelled attack frames, so this study has no test F1."


def _of_the_detector(results: Results) -> Iterator[str]:
    summaries = {name: results.summary(DEFAULT, name) for name in results.attack_types}
    if weak := [
        f"{name} ({each.frames.f1:.2f})" for name, each in summaries.items() if each.frames.f1 < _WEAK_F1
    ]:
        yield f"The default model's F1 is under {_WEAK_F1} for: {', '.join(weak)}."
    missed = {name: each.attacks - len(each.latencies_s) for name, each in summaries.items()}
    if any(missed.values()):
        listed = ", ".join(f"{name} ({count})" for name, count in missed.items() if count)
        yield f"These attacks raised no alarm: {listed}."
    if any(results.masquerades[DEFAULT].values()):
        passed = 1 - share_alarmed(results.masquerades[DEFAULT].values())
        yield f"{passed:.0%} of the in-range masquerades went unnoticed, though made without the model."


def _of_the_method(results: Results) -> Iterator[str]:
    validation = [source for fold in results.folds for source in fold.validation]
    if any(source.part for source in validation):
        yield "No recording was left for validation, so the ends of the training captures served."
    if any(source.inject for source in validation):
        yield "Sizes were chosen on synthetic attacks, which may not rank them as real ones would."
    if len(results.folds) > 1:
        yield (
            "The folds share training data, so their results are not independent. The sweep's F1 pools the "
            "folds' validation captures, which are other folds' tests; a size picked from that figure "
            "would need new tests."
        )
    yield f"Learning was run with one seed ({results.design.seed})."
    yield (
        "canwarden's own settings were developed on the built-in vehicle and on public logs, among them "
        "parts of ROAD, CrySyS and HCRL's sets. On those, its figures are development results."
    )
    if not any(result.on_hardware for result in results.live):
        yield "Nothing here ran on a board. Cycles, CPU load and latency come from a model of the Cortex-M3."
