"""Matching known faults, beside scikit-learn's TF-IDF, a linear SVM and BM25, on ../shared/data/faults."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC

from canwarden.capture.tables import read_table
from canwarden.cli._output import print_table
from canwarden.errors import InputError
from canwarden.faults import Fault, FaultBase
from canwarden.faults.exchange import Columns, read_faults
from canwarden.faults.meaning import Encoder

DATA = Path(__file__).parents[3] / "shared" / "data" / "faults"
LARGE = 100_000
STEMMER = Stemmer.Stemmer("english")
SPLIT = TfidfVectorizer(stop_words="english").build_analyzer()

Scorer = Callable[[str], np.ndarray]  # a query's score against each stored text


class CachingEncoder(Encoder):
    """Embeds each text once, however many folds store it."""

    def __init__(self) -> None:
        super().__init__()
        self.packed: dict[str, bytes] = {}

    def pack(self, text: str) -> bytes:
        if text not in self.packed:
            self.packed[text] = super().pack(text)
        return self.packed[text]


def stems(text: str) -> list[str]:
    return STEMMER.stemWords(SPLIT(text))


def tfidf(texts: list[str]) -> Scorer:
    vectorizer = TfidfVectorizer(analyzer=stems, sublinear_tf=True)
    by_term = vectorizer.fit_transform(texts).T.tocsr()
    return lambda query: (vectorizer.transform([query]) @ by_term).toarray()[0]


def bm25(texts: list[str]) -> Scorer:
    index = bm25s.BM25()
    index.index([stems(text) for text in texts], show_progress=False)
    return lambda query: index.get_scores(stems(query) or ["none"])


PEERS = {"scikit-learn TF-IDF": tfidf, "BM25 (bm25s)": bm25}


def our_methods(encoder: Encoder | None) -> dict[str, Encoder | bool]:
    return {"canwarden, classic": False} | ({"canwarden, with embeddings": encoder} if encoder else {})


def stored(faults: list[Fault], embeddings: Encoder | bool, path: Path) -> FaultBase:
    path.unlink(missing_ok=True)
    base = FaultBase(path, embeddings=embeddings)
    base.add_all(faults)
    return base


def share(hits: np.ndarray, untuned: np.ndarray) -> str:
    """Settings were chosen on the queries in even places, so the others are shown apart."""
    return f"{hits.mean():.3f} ({hits[untuned].mean():.3f})"


def bench_classes(complaints: list[Fault], encoder: Encoder | None, path: Path) -> None:
    texts = np.array([fault.description for fault in complaints], dtype=object)
    classes = np.array([fault.fault_class for fault in complaints])
    hits = defaultdict(lambda: np.zeros((3, len(texts)), dtype=bool))
    confidences = defaultdict(lambda: np.zeros(len(texts)))
    for train, test in StratifiedKFold(10, shuffle=True, random_state=1).split(texts, classes):
        for name, build in PEERS.items():
            score = build(list(texts[train]))
            hits[name][:, test] = (
                classes[train][[score(text).argmax() for text in texts[test]]] == classes[test]
            )
        vectorizer = TfidfVectorizer(analyzer=stems, sublinear_tf=True)
        svm = LinearSVC(random_state=0).fit(vectorizer.fit_transform(texts[train]), classes[train])
        hits["linear SVM on TF-IDF"][0, test] = (
            svm.predict(vectorizer.transform(texts[test])) == classes[test]
        )
        for name, embeddings in our_methods(encoder).items():
            with stored([complaints[row] for row in train], embeddings, path) as base:
                for row in test:
                    answer, plain = base.match(texts[row], 1), base.match(texts[row], 1, by_class=False)
                    hits[name][0, row] = answer.classes[0].name == classes[row]
                    for place, matches in (1, answer.matches), (2, plain.matches):
                        hits[name][place, row] = any(m.fault.fault_class == classes[row] for m in matches)
                    confidences[name][row] = answer.classes[0].confidence

    print(f"\n{len(texts):,} NHTSA complaints, 10 folds (in brackets: the untuned half)")
    untuned = np.arange(len(texts)) % 2 == 1
    rows = [[name, *(share(row, untuned) if row.any() else "-" for row in hit)] for name, hit in hits.items()]
    print_table(["method", "right class first", "first match of that class", "the same, by text alone"], rows)

    print("\nThe share of right classes (and the number of queries) by stated confidence")
    rows = []
    for name, confidence in confidences.items():
        bins = [hits[name][0, np.digitize(confidence, [0.5, 0.8]) == each] for each in range(3)]
        rows.append([name, *(f"{right.mean():.2f} ({len(right)})" for right in bins)])
    print_table(["method", "under 0.5", "0.5 to 0.8", "0.8 and over"], rows)


def bench_duplicates(bugs: list[Fault], encoder: Encoder | None, path: Path) -> None:
    by_id = {bug.id: bug for bug in bugs}
    table = read_table(DATA / "hadoop_duplicates.csv", ["Issue id", "Duplicate id"])
    duplicates = defaultdict(set)
    for bug_id, others in zip(table.text("Issue id"), table.text("Duplicate id"), strict=True):
        duplicates[bug_id] |= {other.strip() for other in others.split(",")} & by_id.keys()
    queries = [by_id[bug_id] for bug_id, others in duplicates.items() if others and bug_id in by_id]

    found = {}
    for name, build in PEERS.items():
        score = build([bug.description for bug in bugs])
        found[name] = [[bugs[row].id for row in np.argsort(-score(bug.description))[:11]] for bug in queries]
    for name, embeddings in our_methods(encoder).items():
        with stored(bugs, embeddings, path) as base:
            answers = [base.match(bug.description, 11) for bug in queries]
        found[name] = [[match.fault.id for match in answer.matches] for answer in answers]

    places = {bug.id: place for place, bug in enumerate(bugs)}
    untuned = np.array([min(map(places.get, [bug.id, *duplicates[bug.id]])) % 2 == 1 for bug in queries])
    rows = []
    for name, rankings in found.items():
        others = [
            [each for each in ids if each != bug.id] for bug, ids in zip(queries, rankings, strict=True)
        ]
        pairs = [(duplicates[bug.id], ids) for bug, ids in zip(queries, others, strict=True)]
        recalls = [np.array([not true.isdisjoint(ids[:top]) for true, ids in pairs]) for top in (1, 10)]
        rows.append([name, *(share(recall, untuned) for recall in recalls)])
    print(f"\n{len(queries)} duplicates among {len(bugs):,} Hadoop bugs (in brackets: the untuned half)")
    print_table(["method", "recall at 1", "recall at 10"], rows)


def bench_closeness(complaints: list[Fault], bugs: list[Fault], encoder: Encoder | None, path: Path) -> None:
    rows = []
    for name, embeddings in our_methods(encoder).items():
        with stored(complaints[:-200], embeddings, path) as base:
            groups = complaints[-200:], bugs[-200:]
            closes = [[base.match(query.description).close for query in group] for group in groups]
        rows.append([name, *(f"{np.mean(close):.3f}" for close in closes)])
    print("\nThe share of 200 queries that find something close among the other complaints")
    print_table(["method", "complaints", "Hadoop bugs"], rows)


def clocks() -> np.ndarray:
    """Wall and CPU seconds, with the CPU time of finished child processes."""
    times = os.times()
    return np.array([time.perf_counter(), time.process_time() + times.children_user + times.children_system])


def timed(work: Callable[[], object]) -> np.ndarray:
    start = clocks()
    work()
    return clocks() - start


def seconds(spans: list[np.ndarray]) -> str:
    return "{:.2f} ({:.2f})".format(*np.median(spans, axis=0))


def query_times(search: Callable[[str], object], groups: list[list[str]]) -> list[str]:
    search("a first query, with a mispelling")
    medians = [np.median([timed(partial(search, text)) for text in texts], axis=0) for texts in groups]
    return [f"{1000 * wall:.1f} ({1000 * cpu:.1f})" for wall, cpu in medians]


def bench_speed(complaints: list[Fault], encoder: CachingEncoder | None, path: Path) -> None:
    """Each synthetic fault is a real complaint with its words shuffled, and borrows that one's embedding."""
    random = np.random.default_rng(0)
    faults = []
    for number in range(LARGE):
        real = complaints[number % (len(complaints) - 100)]
        text = " ".join([*random.permutation(real.description.split()), f"job{number}"])
        faults.append(Fault(text, real.fault_class, cause=f"cause {number % 500}", id=str(number)))
        if encoder:
            encoder.packed[faults[-1].description] = encoder.pack(real.description)
    whole = [fault.description for fault in complaints[-100:]]
    groups = [[" ".join(text.split()[:12]) for text in whole], whole]

    rows = []
    for name, build in PEERS.items():
        start = clocks()
        score = build([fault.description for fault in faults])
        built_s = seconds([clocks() - start])
        times = query_times(lambda text, score=score: np.argpartition(-score(text), 10), groups)
        rows.append([name, built_s, *times, "-"])
    stored_s = seconds([timed(lambda: stored(faults, False, path).close())])
    if encoder:
        with FaultBase(path, embeddings=encoder) as base:
            base.embed()
    for name, embeddings in our_methods(encoder).items():
        with FaultBase(path, embeddings=bool(embeddings)) as base:  # the queries are embedded for real
            times = query_times(base.match, groups)
        command = [sys.executable, "-m", "canwarden", "faults", "match", "--db", path, groups[0][0]]
        run = partial(
            subprocess.run, command + ["--classic"] * (not embeddings), check=True, capture_output=True
        )
        rows.append([name, stored_s, *times, seconds([timed(run) for _ in range(5)])])
    print(
        f"\n{LARGE:,} synthetic faults in {path.stat().st_size >> 20} MiB; medians, with CPU time in brackets"
    )
    print_table(["method", "indexing (s)", "12 words (ms)", "a whole complaint (ms)", "command (s)"], rows)


def main() -> None:
    if not DATA.is_dir():
        print("Skipped: the complaints and bugs are not in ../shared/data/faults.")
        return
    logging.getLogger("bm25s").setLevel(logging.WARNING)
    try:
        encoder = CachingEncoder()
    except InputError as error:
        encoder = None
        print(f"Skipping the embeddings: {error}.")
    complaints = read_faults(DATA / "nhtsa_complaints.csv", Columns(fault_class="component"))
    bugs = read_faults(DATA / "hadoop_bugs.csv.gz", Columns(["Summary", "Description"], id="Issue id"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "faults.db")
        bench_classes(complaints, encoder, path)
        bench_duplicates(bugs, encoder, path)
        bench_closeness(complaints, bugs, encoder, path)
        bench_speed(complaints, encoder, path)


if __name__ == "__main__":
    main()
