import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from canwarden.kit.framing import Decoder, Message, encode
from canwarden.kit.messages import id_digest

octets = st.integers(0, 255)
messages = st.builds(Message, octets, st.binary(max_size=240), octets, octets)


def test_the_example_in_the_docs():
    assert encode(Message(0x81)).hex(" ") == "00 03 01 81 01 05 ce c9 0f 79 00"


@given(st.lists(messages, max_size=4), st.integers(1, 300))
def test_messages_survive_any_chunking(sent, chunk_bytes):
    stream, decoder = b"".join(map(encode, sent)), Decoder()
    chunks = [stream[start : start + chunk_bytes] for start in range(0, len(stream), chunk_bytes)]
    assert [message for chunk in chunks for message in decoder.feed(chunk)] == sent
    assert decoder.damaged == 0


@given(st.binary(max_size=600), messages)
def test_noise_costs_no_later_message(noise, message):
    assert Decoder().feed(noise + encode(message)) == [message]


@given(messages, st.data())
def test_a_flipped_bit_is_noticed(message, data):
    stream = bytearray(encode(message))
    stream[data.draw(st.integers(1, len(stream) - 2))] ^= 1 << data.draw(st.integers(0, 7))
    decoder = Decoder()
    assert decoder.feed(bytes(stream)) == []
    assert decoder.damaged


def test_endless_noise_takes_no_memory():
    decoder = Decoder()
    for _ in range(100):
        decoder.feed(b"\x55" * 10_000)
    assert len(decoder._unfinished) < 300
    assert decoder.feed(encode(Message(1))) == [Message(1)]


@given(st.lists(st.integers(0, 2**32 - 1), max_size=40))
def test_the_digest_is_the_kits_recurrence(ids):
    digest = 0
    for can_id in ids:
        digest = (digest * 33 + can_id) % 2**32
    assert id_digest(np.array(ids, np.uint32)) == digest
