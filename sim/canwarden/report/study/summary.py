"""The answers, ahead of the evidence."""

from canwarden.emulator.bound import MARGIN
from canwarden.report.page import Page
from canwarden.report.study.words import counted, span
from canwarden.report.tables import format_cell
from canwarden.study.candidates import BASELINE, DEFAULT
from canwarden.study.results import Results, Summary


def write(page: Page, results: Results) -> None:
    own, timing = results.summary(DEFAULT), results.summary(BASELINE)
    alarms = results.false_alarms(DEFAULT)
    page.facts(
        {
            "mean F1 per capture": own.mean_f1,
            "for the timing rule": timing.mean_f1,
            "attacks alarmed": f"{len(own.latencies_s)} of {own.attacks}",
            f"false alarms in {span(alarms.hours)}": alarms.count,
            "CPU margin on a full bus (modelled)": format_cell(results.cpu_margin, ".0%"),
        }
    )
    page.bullets(answers(results))
    if results.failures:
        page.note(
            f"This study is incomplete: {counted(len(results.failures), 'failure')}, listed in section 7."
        )


def answers(results: Results) -> list[str]:
    return [_keeps_up(results), _catches(results), _loses(results)]


def _keeps_up(results: Results) -> str:
    runs = [timing for timings in results.full_load.values() for timing in timings]
    if not runs:
        return "Does it keep up with a full bus? Unknown: the firmware could not be run."
    lost = sum(run.frames_lost for run in runs)
    verdict = (
        "No" if lost else "Yes, in the emulator" if results.cpu_margin > 0 else "Only just, in the emulator"
    )
    return (
        f"Does it keep up with a full bus? {verdict}. It lost {lost:,} of "
        f"{sum(run.frames for run in runs):,} frames sent back to back at {results.design.bitrate // 1000} "
        f"kbit/s, with a modelled CPU load of at most {max(run.cpu_load for run in runs):.0%}. The margin "
        f"allows for {MARGIN} times those cycles."
    )


def _catches(results: Results) -> str:
    gained, lost = results.alarmed_only_by(DEFAULT, BASELINE), results.alarmed_only_by(BASELINE, DEFAULT)
    kinds = f" ({', '.join(gained)})" if gained else ""
    return (
        f"What does it catch that the timing rule misses? {counted(gained.total(), 'attack')} of "
        f"{results.summary(DEFAULT).attacks:,}{kinds}. The timing rule alarms on {lost.total():,} that it "
        f"misses. False alarms: {results.false_alarms(DEFAULT).count:,}, against the rule's "
        f"{results.false_alarms(BASELINE).count:,}."
    )


def _loses(results: Results) -> str:
    pairs = [
        (test.outcomes[DEFAULT].score, test.emulated) for test in results.tests(DEFAULT) if test.emulated
    ]
    if not pairs:
        return "What is lost between the PC and the target? Unknown: the firmware could not be run."
    offline, emulated = Summary([score for score, _ in pairs]), Summary([run.score for _, run in pairs])
    return (
        f"What is lost between the PC and the target? Mean F1 is {format_cell(offline.mean_f1)} offline and "
        f"{format_cell(emulated.mean_f1)} in the emulated firmware, which differs from the PC's core on "
        f"{counted(sum(run.timing.mismatches for _, run in pairs), 'frame')} when both get the same "
        "timestamps."
    )
