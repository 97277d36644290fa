import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.capture import write
from canwarden.errors import InputError
from canwarden.study.candidates import Candidate, choose_sizes, pareto_front
from canwarden.study.design import ROLES, load_design, shipped_names
from canwarden.study.protocol import Entry, group_recordings, make_folds
from canwarden.study.sources import Source, Survey, load, survey
from canwarden.traffic import Attacker, drive


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    for seed, name in enumerate(["a", "b", "c", "a_masquerade"]):
        write(drive(20, seed), folder / f"{name}.log")
    first = drive(20, 0)
    attacker = Attacker(first)
    write(attacker.apply([attacker.plan("offset")]), folder / "altered.log")
    excerpt = first.between(8, 16)
    write(replace(excerpt, t_us=excerpt.t_us + 10**9), folder / "excerpt.csv")
    shutil.copy(folder / "a.log", folder / "copy.log")
    return folder


def entries_of(folder, text):
    (folder / "study.toml").write_text(text)
    design = load_design(folder / "study.toml")
    return group_recordings([(role, survey(source)) for role in ROLES for source in design.sources(role)])


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ('"a.log"', "by their names"),
        ('"a_masquerade.log"', "by their names"),
        ('{ path = "a.log", start_s = 15 }', "by their names"),
        ('"copy.log"', "the same frames"),
        ('"altered.log"', "share a stretch"),
        ('"excerpt.csv"', "share a stretch"),
        ("{ drive = 0, seconds = 20 }", "the same frames"),
        ('{ path = "b.log", recording = "monday" }', "the same recording"),
    ],
)
@pytest.mark.parametrize("role", ["test", "validation"])
def test_a_split_that_leaks_is_refused(folder, other, why, role):
    rest = f"{role} = [{other}]" + ("" if role == "test" else '\ntest = ["c.log"]')
    with pytest.raises(InputError, match=f"the split leaks: a.log and .* {why}"):
        entries_of(folder, f'train = [{{ path = "a.log", recording = "monday" }}]\n{rest}')


def test_cross_validation_keeps_the_captures_of_a_recording_together(folder):
    entries = entries_of(folder, 'cross_validation = ["excerpt.csv", "b.log", "a_masquerade.log", "a.log"]')
    tests = [[source.stem for source in fold.test] for fold in make_folds(entries)]
    assert tests == [["excerpt", "a_masquerade", "a"], ["b"]]


def test_a_folder_stands_for_each_of_its_logs(folder):
    entries = entries_of(folder, 'cross_validation = ["."]')
    assert [entry.recording for entry in entries] == ["a", "a", "a", "b", "c", "a", "a"]


def test_naming_two_recordings_cannot_part_namesakes(folder):
    parted = '{ path = "a.log", recording = "one" }, { path = "a_masquerade.log", recording = "two" }'
    with pytest.raises(InputError, match="leaks"):
        entries_of(folder, f'cross_validation = [{parted}, "b.log"]')


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=2, max_size=14), st.booleans())
def test_no_fold_learns_from_or_validates_on_its_test(captures, with_validation):
    def entry(role, index, recording, attacked):
        source = Source(f"{index}.log", recording=str(recording))
        return Entry(role, str(recording), Survey(source, "", 9, 9, 9, attacked, attacked, "", frozenset()))

    entries = [entry("cross_validation", index, *each) for index, each in enumerate([*captures, (9, True)])]
    folds = make_folds(entries + [entry("validation", 99, 99, False)] * with_validation)
    assert sorted(source.path for fold in folds for source in fold.test) == sorted(
        e.source.path for e in entries
    )
    for fold in folds:
        used = {source.recording for source in (*fold.train, *fold.sweep_train, *fold.validation)}
        assert not used & {source.recording for source in fold.test}
        parts = [
            {(source.recording, source.part) for source in side}
            for side in (fold.sweep_train, fold.validation)
        ]
        assert all(parts)
        assert not parts[0] & parts[1]


def test_a_capture_that_changes_during_the_study_is_refused(tmp_path):
    write(drive(2, 1), tmp_path / "a.log")
    source = survey(Source(str(tmp_path / "a.log"))).source
    write(drive(2, 2), tmp_path / "a.log")
    with pytest.raises(InputError, match="not those that the study began with"):
        load(source)


@pytest.mark.parametrize("name", shipped_names())
def test_the_shipped_studies_load_and_keep_namesakes_on_one_side(name, tmp_path):
    design = load_design(name, data=tmp_path)
    sides = [{source.namesake for source in design.sources(role)} for role in ROLES]
    assert 0 < sum(map(len, sides)) == len(set().union(*sides))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train = [", "study.toml: "),
        ('trian = ["a.log"]', "unknown field `trian`"),
        ('train = ["a.log"]', "either `test` or `cross_validation`"),
        ('test = ["a.log"]', "under `train` too"),
        ('cross_validation = [{ attack = "x" }]', "either a `path` or a `drive`"),
        ('cross_validation = [{ drive = 1, inject = "x" }]', "no attack is called"),
        ('cross_validation = ["a.log", "copy.log"]', "two or more"),
        ('cross_validation = ["x.log", "y.log"]', "no capture can be read"),
        ('cross_validation = ["a.log"]\nbitrate = 7', "bit/s"),
        ('cross_validation = ["a.log"]\nsweep.depths = [0]', "sweep.depths"),
        ('cross_validation = ["a.log"]\nlive = ["a.log"]', "not the output of"),
    ],
)
def test_a_bad_study_is_refused_and_writes_nothing(cli, folder, tmp_path, text, cause):
    (folder / "study.toml").write_text(text)
    assert cause in cli("study", folder / "study.toml", "-o", tmp_path / "out", "--jobs", 1).refusal
    assert not list(tmp_path.iterdir())


def test_the_smallest_size_that_is_about_the_best_is_chosen():
    f1 = {Candidate("tree", 2): 0.8, Candidate("tree", 4): 0.9, Candidate("tree", 6): 0.901}
    assert choose_sizes(f1 | {Candidate("forest", 3): float("nan")}) == [Candidate("tree", 4)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_pareto_front_is_the_points_that_none_beats(points):
    beaten = {a for a in points for b in points if a != b and b[0] <= a[0] and b[1] >= a[1]}
    assert pareto_front(points) == sorted(set(points) - beaten)
