import os
import socketserver
import subprocess
import sys
import threading

import pytest

from canwarden.errors import InputError
from canwarden.faults import FaultBase, meaning
from canwarden.faults import base as base_module
from canwarden.faults.store import Store


@pytest.fixture
def with_model(workshop, db, encoder):
    with FaultBase(db, embeddings=encoder) as base:
        yield base


def test_the_same_meaning_in_other_words_is_found(with_model):
    answer = with_model.match("screen stays black")
    best = answer.matches[0]
    assert (best.fault.id, best.similarity, best.close) == ("1", 0, True)
    assert (answer.method, answer.classes[0].name) == ("classic+embeddings", "Infotainment")


def test_the_same_words_still_match_fully(with_model):
    with_model.add("Preconditions: radio hu message")
    assert with_model.match("radio hu message").matches[0].score == 100


@pytest.mark.parametrize("query", ["banana bread recipe", "P0506", "0x0D1"])
def test_another_subject_or_code_is_not_close(with_model, query):
    assert not with_model.match(query).close


def test_a_word_that_the_model_knows_is_no_typo(with_model, workshop):
    assert workshop.match("rods").matches[0].words == ("rods~roads",)
    assert not any(match.words for match in with_model.match("rods").matches)


def test_a_typo_is_mended_before_it_is_embedded(with_model):
    typed, meant = (with_model.match(query).matches[0] for query in ["Stering shakes", "steering shakes"])
    assert (typed.fault, typed.meaning) == (meant.fault, meant.meaning)


def test_embeddings_are_stored_once(with_model, db, encoder):
    assert with_model.embed(most=0) == 7
    with_model.match("horn")
    with FaultBase(db, embeddings=encoder) as again:
        assert again.embed(most=0) == 0


def test_a_read_only_file_is_embedded_in_memory(with_model, db, monkeypatch):
    with_model.embed()
    with_model.add("The horn makes no sound", id="8")
    monkeypatch.setattr(Store, "is_writable", False)
    before = db.read_bytes()
    found = [with_model.match(query).matches[0].fault.id for query in ["silent klaxon", "screen stays black"]]
    assert found == ["8", "1"]
    assert db.read_bytes() == before


def test_a_long_wait_is_left_to_the_user(with_model, monkeypatch):
    monkeypatch.setattr(base_module, "MOST_EMBEDDED_UNASKED", 3)
    assert with_model.match("horn").method == "classic"
    with_model.embed()
    assert with_model.match("horn").method == "classic+embeddings"


@pytest.mark.usefixtures("workshop", "encoder")
def test_a_model_may_come_from_a_folder(cli, db, tmp_path):
    network, tokenizer = meaning._hub_files()
    (tmp_path / "model.onnx").symlink_to(network)
    (tmp_path / "tokenizer.json").symlink_to(tokenizer)
    assert cli("faults", "embed", "--db", db, "--model", tmp_path, "--json").json == {"faults": 7}
    [answer] = cli("faults", "match", "--db", db, "--model", tmp_path, "screen stays black", "--json").json
    assert answer["matches"][0]["id"] == "1"


def test_a_folder_that_is_no_model_is_refused(workshop, db, tmp_path):
    pytest.importorskip("onnxruntime")
    for message in "a model's folder holds", "cannot be run as a sentence model":
        with FaultBase(db, embeddings=tmp_path) as base, pytest.raises(InputError, match=message):
            base.match("horn")
        (tmp_path / "model.onnx").write_text("no network")
        (tmp_path / "tokenizer.json").write_text("{}")


@pytest.mark.usefixtures("workshop")
def test_without_the_extra_the_classic_method_serves(cli, db, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "Method: classic." in cli("faults", "match", "--db", db, "radio").out
    assert 'pip install ".[faults]"' in cli("faults", "embed", "--db", db).refusal


@pytest.mark.usefixtures("workshop")
def test_with_no_hub_the_classic_method_serves_after_one_try(db, tmp_path):
    pytest.importorskip("huggingface_hub")
    requests = []
    with socketserver.TCPServer(
        ("127.0.0.1", 0), lambda link, *_: requests.append(link.recv(999))
    ) as dead_hub:
        threading.Thread(target=dead_hub.serve_forever).start()
        try:
            settings = {
                "HF_ENDPOINT": f"http://127.0.0.1:{dead_hub.server_address[1]}",
                "HF_HUB_CACHE": str(tmp_path / "empty"),
                "HF_HUB_OFFLINE": "0",
                "no_proxy": "127.0.0.1",
            }
            command = [sys.executable, "-m", "canwarden", "faults", "match", "--db", db, "radio"]
            run = subprocess.run(
                command, env=os.environ | settings, capture_output=True, text=True, check=True
            )
        finally:
            dead_hub.shutdown()
    assert "Radio crackles" in run.stdout
    assert "Method: classic." in run.stdout
    assert "cannot be fetched from the model hub" in run.stderr
    assert sum(b"onnx" in request for request in requests) == 1
