import pytest


@pytest.fixture
def faults(cli, db):
    """Run a subcommand on the test's database."""
    return lambda name, *arguments: cli("faults", name, "--db", db, *arguments)


def test_importing_twice_adds_nothing(faults, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("id,make,component,description\n1,Kia,Engine,Oil leak\n,Kia,Brakes,Soft pedal\n")
    arguments = "import", path, "--class-column", "component", "--classic", "--json"
    outcome = faults(*arguments)
    assert outcome.json == {"added": 2, "updated": 0, "unchanged": 0, "faults": 2}
    assert "not stored: make" in outcome.err
    assert faults(*arguments).json == {"added": 0, "updated": 0, "unchanged": 2, "faults": 2}
    assert faults(*arguments, "--id-prefix", "kia-").json["faults"] == 4
    assert [fault["id"] for fault in faults("list", "--class", "engine", "--json").json] == ["1", "kia-1"]


def test_a_bad_file_among_good_ones_stores_nothing(faults, db, tmp_path):
    (tmp_path / "good.csv").write_text("description\nOil leak\n")
    (tmp_path / "bad.csv").write_text("id,description\n1,\n")
    assert "bad.csv: line 2" in faults("import", tmp_path / "good.csv", tmp_path / "bad.csv").refusal
    assert not db.exists()


@pytest.mark.usefixtures("workshop")
def test_queries_get_an_item_each_in_order(faults, tmp_path):
    path = tmp_path / "queries.csv"
    path.write_text("id,description\nb,soft brake pedal\na,\nb,banana\n")
    answers = faults("match", "--queries", path, "--classic", "--json").json
    assert [(answer["id"], answer["close"]) for answer in answers] == [
        ("b", True),
        ("a", False),
        ("b", False),
    ]
    assert all(answer["classes"] for answer in answers)
    assert (answers[0]["matches"][0]["id"], answers[0]["classes"][0]["name"]) == ("5", "Brakes")


@pytest.mark.usefixtures("workshop")
def test_the_table_shows_the_diagnosis_or_says_that_nothing_is_close(faults):
    out = faults("match", "--classic", "soft", "brkae", "pedal").out
    for part in "Likely class: Brakes (", "Probable cause: Air in the lines (", "Bleed the", "brkae~brake":
        assert part in out
    assert faults("match", "--classic", "banana").out == "Nothing close is stored.\nMethod: classic.\n"


def test_add_list_export_and_remove(faults, tmp_path):
    added = faults("add", "Horn is silent", "--class", "Body", "--cause", "Fuse", "--json").json
    assert "Already stored" in faults("add", "Horn is silent", "--class", "Body", "--cause", "Fuse").out
    assert "Horn is silent" in faults("list").out
    assert faults("export", "-o", tmp_path / "out.csv").status == 0
    assert faults("remove", added["id"], "--json").json == {"removed": 1, "faults": 0}
    faults("import", tmp_path / "out.csv", "--classic")
    assert [fault["id"] for fault in faults("list", "--json").json] == [added["id"]]


def test_words_are_kept_in_the_database(faults):
    faults("words", "--stop", "Customer", "--stem", "HU=radio", "--weight", "horn=2.5", "--weight", "lamp=2")
    expected = {"stop_words": ["customer"], "stems": {"hu": "radio"}, "weights": {"horn": 2.5}}
    assert faults("words", "--forget", "lamp", "--json").json == expected
    assert "counts as radio" in faults("words").out


@pytest.mark.usefixtures("workshop")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["match"], "give one of these"),
        (["match", "horn", "--top", "0"], "at least 1"),
        (["match", "x" * 100_001], "the limit is 100,000"),
        (["add"], "give the symptom"),
        (["add", " "], "the description is empty"),
        (["add", "horn", "--id", "1"], "--update"),
        (["remove", "99"], "no fault '99'"),
        (["export", "-o", "out.xlsx"], ".csv or .jsonl"),
        (["words", "--stop", "head unit"], "not one word"),
        (["words", "--weight", "horn"], "lacks its value"),
        (["words", "--weight", "horn=much"], "not a number"),
        (["words", "--forget", "horn"], "no rule for 'horn'"),
    ],
)
def test_bad_input_gets_one_line(faults, arguments, message):
    assert message in faults(*arguments).refusal


def test_a_mistyped_database_is_not_created(faults, db):
    assert "no such fault database" in faults("match", "horn").refusal
    assert not db.exists()


@pytest.mark.usefixtures("workshop")
def test_an_export_cannot_replace_the_database(faults, db):
    assert "is a file being read" in faults("export", "-o", db).refusal
