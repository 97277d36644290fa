import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.errors import InputError
from canwarden.faults import Fault, FaultBase
from canwarden.faults.exchange import Columns, read_faults
from canwarden.faults.vocabulary import Vocabulary, split_words


def similarities(base, query):
    return {match.fault.description: match.similarity for match in base.match(query).matches}


def first(base, query):
    return base.match(query).matches[0]


def test_the_same_words_match_fully(workshop):
    workshop.add("radio hu")
    assert similarities(workshop, "radio hu")["radio hu"] == 100


def test_a_report_forms_word_is_a_stop_word(workshop):
    workshop.add("Preconditions: radio hu message")
    assert first(workshop, "radio hu message").similarity == 100


def test_repeating_a_word_changes_nothing(workshop):
    texts = ["radio", "radio radio", "radio radio radio"]
    workshop.add_all(map(Fault, texts))
    assert [similarities(workshop, "radio")[text] for text in texts] == [100, 100, 100]
    assert len({tuple(similarities(workshop, text).items()) for text in texts}) == 1


def test_an_unseen_word_lowers_the_score(workshop):
    workshop.add("radio")
    assert 0 < similarities(workshop, "radio dvd")["radio"] < similarities(workshop, "radio")["radio"]


def test_the_percentage_is_the_cosine_of_frequency_rarity_and_weight(base):
    base.add_all([Fault("radio radio fuse"), Fault("radio lamp"), Fault("horn")])
    base.teach(weights={"fuses": 3})
    radio, fuse = math.log(4 / 3) + 1, 3 * (math.log(4 / 2) + 1)
    stored, query = ((1 + math.log(2)) * radio, fuse), (radio, fuse)
    cosine = (stored[0] * query[0] + stored[1] * query[1]) / math.hypot(*stored) / math.hypot(*query)
    assert first(base, "radio fuse").similarity == round(100 * cosine, 1)


def test_a_match_shows_its_words_weightiest_first(workshop):
    assert first(workshop, "the engine was stalling with P0505").words == ("p0505", "engine", "stalling")


@pytest.mark.parametrize("spelling", ["0x0D0", "0xd0", "0D0", "0d0h", "(0x00D0)"])
def test_a_can_id_matches_in_any_spelling(workshop, spelling):
    assert first(workshop, spelling).words == ("0d0",)


@pytest.mark.parametrize("code", ["P0506", "0x0D1", "0505", "0x000000D0"])
def test_a_code_is_never_taken_for_its_neighbour(workshop, code):
    assert workshop.match(code).matches == []


def test_words_are_split_as_a_workshop_writes_them():
    text = "A/C won\u2019t run: BrakeLight, driver's 2.0 TDI, 0xCF00400"
    expected = ["ac", "won't", "run", "brakelight", "brake", "light", "driver", "2.0", "tdi", "0cf00400"]
    assert split_words(text) == expected


@pytest.mark.parametrize(
    ("typo", "word"),
    [
        ("stering", "steering"),
        ("raido", "radio"),
        ("pedl", "pedal"),
        ("pedak", "pedal"),
        ("gatewax", "gateway"),
    ],
)
def test_a_typo_matches_for_less_than_the_word(workshop, typo, word):
    found, meant = first(workshop, typo), first(workshop, word)
    assert (found.fault, found.words, found.close) == (meant.fault, (f"{typo}~{word}",), True)
    assert found.similarity < meant.similarity


@pytest.mark.parametrize("word", ["full", "right", "bread", "black"])
def test_another_word_is_not_a_typo(base, word):
    base.add("fuel light break block")
    assert base.match(word).matches == []


def test_it_names_the_class_and_cause(workshop):
    answer = workshop.match("engine stalls")
    assert answer.close
    assert (answer.classes[0].name, answer.causes[0].name) == ("Engine", "Dirty throttle body")
    assert 0.8 < sum(guess.confidence for guess in answer.classes) <= 1


@pytest.mark.parametrize("query", ["banana bread recipe", "the and of", "", "???"])
def test_nothing_close_still_names_a_class_without_confidence(workshop, query):
    answer = workshop.match(query)
    assert (answer.close, answer.matches, answer.causes) == (False, [], [])
    assert [guess.confidence for guess in answer.classes] == [0]


def test_one_stray_word_is_not_close(workshop):
    answer = workshop.match("roof rack whistles, paint peels, sunroof leaks, wipers smear on wet roads")
    assert answer.matches
    assert not answer.close
    assert answer.classes[0].confidence < 0.5


def test_an_empty_database_has_no_answer(base):
    answer = base.match("radio")
    assert (answer.matches, answer.classes, answer.close) == ([], [], False)


def test_classes_that_differ_in_case_are_one(base):
    base.add_all([Fault("oil leak", "Engine"), Fault("oil smell", "ENGINE")])
    assert [guess.name for guess in base.match("oil").classes] == ["Engine"]


def test_the_likely_class_moves_up_but_never_past_the_very_fault(base):
    base.add_all(Fault(f"pedal squeal {word}", "Brakes") for word in ["disc", "pad", "drum", "shoe"])
    base.add("pedal squeal clutch", "Gearbox", id="odd")
    assert first(base, "pedal squeal clutch").fault.id == "odd"
    assert first(base, "pedal squeal clutch").score == 100
    odd = next(match for match in base.match("pedal squeal").matches if match.fault.id == "odd")
    assert odd.score < odd.similarity
    assert all(each.score == each.similarity for each in base.match("pedal squeal", by_class=False).matches)


def test_own_stop_words_hold_for_faults_stored_before_and_can_be_forgotten(base):
    base.add("Customers complain: radio")
    base.teach(stop_words=["customer", "complains"])
    assert first(base, "radio").similarity == 100
    base.teach(forget=["customer"])
    assert first(base, "radio").similarity < 100


def test_own_stems_join_and_part_words(base):
    base.add_all([Fault("headunits freeze"), Fault("timing")])
    assert first(base, "time").similarity == 100
    base.teach(stems={"HU": "headunit", "timing": "timing"})
    assert first(base, "hu freezes").similarity == 100
    assert base.match("time").matches == []


def test_a_weight_changes_the_ranking_and_revives_a_stop_word(base):
    base.add_all([Fault("radio"), Fault("horn"), Fault("no")])
    base.teach(weights={"horn": 3})
    assert list(similarities(base, "radio horn no")) == ["horn", "radio"]
    base.teach(weights={"no": 9})
    assert list(similarities(base, "radio horn no")) == ["no", "horn", "radio"]


def test_stems_in_a_ring_are_one_term():
    vocabulary = Vocabulary(stems={"hu": "radio", "radio": "stereo", "stereo": "hu"})
    assert len(set(map(vocabulary.term, ["hu", "radios", "stereo"]))) == 1


@pytest.mark.parametrize("weight", [0, -1, math.nan, math.inf])
def test_a_senseless_weight_is_refused(base, weight):
    with pytest.raises(InputError, match="must be above 0"):
        base.teach(weights={"radio": weight})


def test_a_removed_faults_words_are_unseen_again(workshop):
    before = workshop.match("radio crackle")
    workshop.remove(workshop.add("radio crackels").id)
    assert workshop.match("radio crackle") == before
    assert first(workshop, "crackels").words == ("crackels~crackles",)


def test_blocks_of_texts_join_up_around_those_with_no_terms(base):
    base.add_all(Fault(f"noise {number}" if number % 2 else "the", id=str(number)) for number in range(2100))
    for number in 1, 1023, 1025, 2099:
        best = first(base, f"noise {number}")
        assert (best.fault.id, best.similarity) == (str(number), 100)


@given(st.lists(st.text(min_size=1, max_size=40), min_size=1, max_size=4), st.text(max_size=40))
def test_any_text_matches_itself_fully_and_others_within_bounds(texts, query):
    faults = [Fault(f"radio {text}", text[:1]) for text in texts]
    with FaultBase(":memory:", embeddings=False) as base:
        base.add_all(faults)
        assert similarities(base, faults[0].description)[faults[0].description] == 100
        scores = [match.score for match in base.match(query).matches]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 100 for score in scores)


def test_real_complaints_get_their_component(shared_data, base):
    faults = read_faults(shared_data / "faults" / "nhtsa_complaints.csv", Columns(fault_class="component"))
    base.add_all(fault for place, fault in enumerate(faults) if place % 5)
    right = [base.match(fault.description).classes[0].name == fault.fault_class for fault in faults[::5]]
    assert sum(right) / len(right) > 0.62  # the nearest record alone gives about 0.55
