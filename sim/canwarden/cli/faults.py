"""canwarden faults"""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._faults import brief, print_answer
from canwarden.cli._output import JsonFlag, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.errors import InputError
from canwarden.progress import progress

if TYPE_CHECKING:
    from canwarden.faults import FaultBase

command = typer.Typer(help="Keep known faults, and match a symptom to them.", no_args_is_help=True)
logger = logging.getLogger(__name__)

_MOST_LISTED = 2000  # rows of a table; more take long to lay out, and nobody reads them

Database = Annotated[Path, typer.Option("--db", metavar="DB", help="The fault database, one SQLite file.")]
Text = Annotated[list[str] | None, typer.Argument(metavar="[TEXT]", help="The symptom, in your own words.")]
Findings = Annotated[Path | None, typer.Option("--from", help="Saved output of scan or bursts with --json.")]
Update = Annotated[bool, typer.Option("--update", help="Replace a stored fault that has the same id.")]
Classic = Annotated[bool, typer.Option("--classic", help="Use no sentence model, and so no network.")]
ModelFolder = Annotated[
    Path | None,
    typer.Option(
        "--model", envvar="CANWARDEN_SENTENCE_MODEL", help="A sentence model's folder, not the hub."
    ),
]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="If it has another name in the file.")]
TextColumns = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Repeat it to join several.")]


@command.command("add")
def add(
    database: Database,
    text: Text = None,
    findings: Findings = None,
    number: Annotated[
        int | None, typer.Option(help="Which alarm or burst of --from, counted from 1.")
    ] = None,
    fault_class: Annotated[str, typer.Option("--class", help="The kind of fault, or the component.")] = "",
    cause: Annotated[str, typer.Option(help="What it turned out to be.")] = "",
    fix: Annotated[str, typer.Option(help="What mended it.")] = "",
    fault_id: Annotated[str, typer.Option("--id", help="Made from the content if not given.")] = "",
    update: Update = False,
    as_json: JsonFlag = False,
) -> None:
    """Store a symptom, an alarm or a burst with its diagnosis."""
    from canwarden.faults import Fault, FaultBase

    if not (text or findings) or (number is not None and not findings):
        raise InputError("give the symptom as TEXT, or an alarm or burst with --from FILE --number N")
    parts = [_pick_finding(findings, number) if findings else "", " ".join(text or [])]
    fault = Fault("\n".join(parts), fault_class, cause, fix, fault_id)
    with FaultBase(database) as base:
        outcome = base.add_all([fault], update=update)
    if as_json:
        print_json(fault.as_json() | asdict(outcome))
    else:
        print(
            f"{'Already stored' if outcome.unchanged else 'Stored'} as {fault.id}: {brief(fault.description)}"
        )


@command.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, JSON Lines or trouble codes.")],
    database: Database,
    description_column: TextColumns = None,
    id_column: Column = None,
    class_column: Column = None,
    cause_column: Column = None,
    fix_column: Column = None,
    id_prefix: Annotated[str, typer.Option(help="Put before each id, for files that number alike.")] = "",
    update: Update = False,
    classic: Classic = False,
    model: ModelFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Store all the faults of some files, or none. Those that are stored already are left as they are."""
    from canwarden.faults.base import MOST_EMBEDDED_UNASKED
    from canwarden.faults.exchange import Columns, read_faults

    columns = Columns(
        description_column or ("description",), id_column, class_column, cause_column, fix_column
    )
    with progress("Reading faults"):
        faults = [fault for file in files for fault in read_faults(file, columns, id_prefix)]
    with _open(database, classic, model, create=True) as base:
        outcome, total = base.add_all(faults, update=update), len(base)
        if as_json:
            print_json(asdict(outcome) | {"faults": total})
        else:
            counts = f"{outcome.added:,} added, {outcome.updated:,} updated, {outcome.unchanged:,} unchanged"
            print(f"{counts}; {database} holds {total:,}.", flush=True)
        if left := base.embed(MOST_EMBEDDED_UNASKED):
            logger.info("To match by meaning too, run `canwarden faults embed` for %s faults.", f"{left:,}")


@command.command("list")
def list_(
    database: Database,
    fault_class: Annotated[str | None, typer.Option("--class", help="Only this class.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the stored faults."""
    with _open(database) as base:
        faults = list(base)
    if fault_class is not None:
        faults = [fault for fault in faults if fault.fault_class.casefold() == fault_class.casefold()]
    if as_json:
        print_json([fault.as_json() for fault in faults])
    elif faults:
        rows = (map(brief, fault.row) for fault in faults[-_MOST_LISTED:])
        print_table(["id", "description", "class", "cause", "fix"], map(list, rows))
        if len(faults) > _MOST_LISTED:
            print(f"These are the last {_MOST_LISTED:,} of {len(faults):,}; --json and `export` give all.")
    else:
        print("No faults.")


@command.command("export")
def export(
    database: Database,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv or .jsonl file.")],
    as_json: JsonFlag = False,
) -> None:
    """Write the stored faults to a file that `import` reads back."""
    from canwarden.faults.exchange import write_faults

    refuse_overwriting([output], [database])
    with _open(database) as base:
        faults = list(base)
    write_faults(faults, output)
    if as_json:
        print_json({"faults": len(faults)})
    else:
        logger.info("%s written to %s.", f"{len(faults):,}", output)


@command.command("remove")
def remove(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")], database: Database, as_json: JsonFlag = False
) -> None:
    """Remove faults by id: all of them, or none if one is not there."""
    with _open(database) as base:
        base.remove(*ids)
        removed, total = len(set(ids)), len(base)
    if as_json:
        print_json({"removed": removed, "faults": total})
    else:
        print(f"{removed:,} removed; {database} holds {total:,}.")


@command.command("match")
def match(
    database: Database,
    text: Text = None,
    queries: Annotated[Path | None, typer.Option(help="A file of symptoms (id, description).")] = None,
    findings: Findings = None,
    description_column: TextColumns = None,
    id_column: Column = None,
    top: Annotated[int, typer.Option(help="How many matches to show.")] = 10,
    ignore_class: Annotated[bool, typer.Option("--ignore-class", help="Rank by the text alone.")] = False,
    classic: Classic = False,
    model: ModelFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the nearest known faults, and name the likely class and cause."""
    symptoms = _symptoms(text, queries, findings, description_column, id_column)
    results = []
    with _open(database, classic, model) as base, progress("Matching", len(symptoms)) as advance:
        for query_id, symptom in symptoms:
            results.append((query_id, symptom, base.match(symptom, top, by_class=not ignore_class)))
            advance(1)
    if as_json:
        print_json([{"id": name, "query": symptom} | answer.as_json() for name, symptom, answer in results])
        return
    for query_id, symptom, answer in results:
        if not text:
            print(f"\nQuery {brief(query_id)}: {brief(symptom)}")
        print_answer(answer)


@command.command("words")
def words(
    database: Database,
    stop: Annotated[list[str] | None, typer.Option(metavar="WORD", help="Ignore a word.")] = None,
    stem: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD=OTHER", help="Count a word as another; WORD=WORD keeps it unstemmed."),
    ] = None,
    weight: Annotated[list[str] | None, typer.Option(metavar="WORD=NUMBER", help="Others weigh 1.")] = None,
    forget: Annotated[list[str] | None, typer.Option(metavar="WORD", help="Drop a word's rules.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show or extend the database's own vocabulary. Each option may be repeated."""
    stems, weights = _pairs(stem), {word: _weight(word, value) for word, value in _pairs(weight).items()}
    with _open(database, create=bool(stop or stem or weight)) as base:
        if stop or stem or weight or forget:
            base.teach(stop_words=stop or [], stems=stems, weights=weights, forget=forget or [])
        vocabulary = base.vocabulary
    rows = [(word, "is ignored") for word in sorted(vocabulary.stop_words)]
    rows += [(word, f"counts as {other}") for word, other in vocabulary.stems.items()]
    rows += [(word, f"weighs {value:g}") for word, value in vocabulary.weights.items()]
    if as_json:
        print_json(vocabulary.as_json())
    elif rows:
        print_table(["word", "rule"], rows)
    else:
        print("No rules of its own.")


@command.command("embed")
def embed(database: Database, model: ModelFolder = None, as_json: JsonFlag = False) -> None:
    """Prepare a large database for matching by meaning. If stopped, it goes on from there next time."""
    from canwarden.faults import FaultBase

    with FaultBase(database, create=False, embeddings=model or True) as base:
        base.embed()
        total = len(base)
    if as_json:
        print_json({"faults": total})
    else:
        print(f"{database} holds {total:,}, all embedded.")


def _open(
    database: Path, classic: bool = False, model: Path | None = None, *, create: bool = False
) -> "FaultBase":
    from canwarden.faults import FaultBase

    return FaultBase(database, create=create, embeddings=False if classic else model)


def _pick_finding(path: Path, number: int | None) -> str:
    from canwarden.faults.findings import read_findings

    symptoms = read_findings(path)
    if not symptoms:
        raise InputError(f"{path}: lists no alarm or burst")
    if number is None and len(symptoms) == 1:
        return symptoms[0]
    if number is None or not 1 <= number <= len(symptoms):
        raise InputError(f"{path}: choose one of its alarms or bursts with --number, 1 to {len(symptoms)}")
    return symptoms[number - 1]


def _symptoms(
    text: list[str] | None,
    queries: Path | None,
    findings: Path | None,
    description_columns: list[str] | None,
    id_column: str | None,
) -> list[tuple[str, str]]:
    from canwarden.faults.exchange import Columns, read_queries
    from canwarden.faults.findings import read_findings

    symptom = " ".join(text or []).strip()
    if sum(map(bool, [symptom, queries, findings])) != 1:
        raise InputError("give one of these: the symptom as TEXT, --queries FILE or --from FILE")
    if queries:
        return read_queries(queries, Columns(description_columns or ("description",), id_column))
    symptoms = read_findings(findings) if findings else [symptom]
    return [(str(number), each) for number, each in enumerate(symptoms, 1)]


def _pairs(options: list[str] | None) -> dict[str, str]:
    pairs = {}
    for option in options or []:
        word, _, value = option.partition("=")
        if not value:
            raise InputError(f"{option!r} lacks its value: write --stem WORD=OTHER or --weight WORD=NUMBER")
        pairs[word] = value
    return pairs


def _weight(word: str, value: str) -> float:
    try:
        return float(value)
    except ValueError as error:
        raise InputError(f"the weight of {word!r} is {value!r}, which is not a number") from error
