"""The report of a whole study. Each module writes one or two of its sections."""

import re
from pathlib import Path

from canwarden.files import StrPath
from canwarden.report.page import Page
from canwarden.report.study import cost, detection, limits, protocol, robustness, summary, target
from canwarden.study.results import Results


def write_study_report(results: Results, folder: StrPath) -> Path:
    """Write index.html, with figures/, tables/ and each fold's default model in models/ beside it."""
    page = Page(
        results.design.title, "A study of intrusion detection on CAN, for the STM32F103C8T6", exports=True
    )
    for section in (summary, protocol, detection, cost, target, robustness, limits):
        section.write(page, results)
    for number, (fold, model) in enumerate(results.models.items(), 1):
        model.save(Path(folder, "models", f"{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', fold)[:80]}.json"))
    index = Path(folder, "index.html")
    page.save(index)
    return index
