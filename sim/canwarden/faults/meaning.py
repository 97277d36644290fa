"""Sentence embeddings, which bring texts together that share a meaning but no word."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from canwarden.errors import InputError, import_extra
from canwarden.faults.terms import Floats, Rows
from canwarden.faults.vocabulary import without_codes
from canwarden.files import StrPath

HUB_MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
# The hub's 8-bit network comes first: it is a quarter of the size, and its vectors agree to a cosine of 0.99.
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 256  # half of it costs about two points of class accuracy on long complaints
_MAX_CHARS = 16 * _MAX_TOKENS  # spares the tokenizer the rest of a long text
_BLOCK_ROWS = 512  # as floats, these fit the processor's cache
_ERRORS_ONLY = 3  # ONNX Runtime's log level

logger = logging.getLogger(__name__)


class Encoder:
    """A sentence model with mean pooling, from a folder or else from the model hub."""

    def __init__(self, folder: StrPath | None = None) -> None:
        runtime = import_extra("onnxruntime", "faults")
        tokenizers = import_extra("tokenizers", "faults")
        network, tokenizer_file = _hub_files() if folder is None else _folder_files(Path(folder))
        with network.open("rb") as file:
            self.name = hashlib.file_digest(file, "sha256").hexdigest()[:16]  # stored beside its vectors

        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # numpy needs the cores next
        try:
            tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = runtime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            self._inputs = [entry.name for entry in self._session.get_inputs()]
            self.width = len(self._embed("fault"))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{network}: cannot be run as a sentence model ({error})") from error

    def pack(self, text: str) -> bytes:
        """A text's direction as signed bytes; all zero if it has no words.

        Codes are left out, since the model takes any two of them for nearly the same thing.
        """
        prose = without_codes(text[:_MAX_CHARS])
        if not any(map(str.isalpha, prose)):
            return bytes(self.width)
        vector = self._embed(prose)
        return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8))

    def knows(self, word: str) -> bool:
        """Whether the model has a token for the whole word, as it has for common words and not for typos."""
        return len(self._tokenizer.encode(word).ids) == len(self._tokenizer.encode("a").ids)

    def _embed(self, text: str) -> Floats:
        # One text at a time: in a batch, an 8-bit network's result for a text depends on the others.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        by_token = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        return np.asarray(by_token.mean(axis=0))


class MeaningIndex:
    """Packed vectors. They stay bytes in memory, which is a quarter of the size and no slower."""

    def __init__(self, encoder: Encoder, packed: Iterable[bytes]) -> None:
        self._encoder = encoder
        joined = bytearray()
        for vector in packed:  # unlike a join, this never holds them twice
            joined += vector
        self._vectors = np.frombuffer(joined, np.int8).reshape(-1, encoder.width)
        squares = np.concatenate([np.vecdot(block, block) for block in self._blocks()])
        self._lengths = np.sqrt(squares).clip(min=1)

    def cosines(self, text: str) -> Floats | None:
        """None for a text with no words."""
        vector = np.frombuffer(self._encoder.pack(text), np.int8).astype(np.float32)
        if not vector.any():
            return None
        vector /= np.linalg.norm(vector)
        return np.asarray(np.concatenate([block @ vector for block in self._blocks()]) / self._lengths)

    def cosines_among(self, rows: Rows) -> Floats:
        vectors = self._vectors[rows] / self._lengths[rows, None]
        return np.asarray(vectors @ vectors.T)

    def _blocks(self) -> Iterator[Floats]:
        for start in range(0, max(len(self._vectors), 1), _BLOCK_ROWS):
            yield self._vectors[start : start + _BLOCK_ROWS].astype(np.float32)


def _folder_files(folder: Path) -> tuple[Path, Path]:
    networks = [folder / name for name in _NETWORKS if (folder / name).is_file()]
    if not networks or not (folder / _TOKENIZER).is_file():
        raise InputError(f"{folder}: a model's folder holds {_TOKENIZER}, and model.onnx or onnx/model.onnx")
    return networks[0], folder / _TOKENIZER


def _hub_files() -> tuple[Path, Path]:
    """Once the files are in the hub's cache, nothing asks the network."""
    # The client takes a third of a second to import, so its documented layout is tried first.
    home = os.environ.get("HF_HOME", Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
    cache = Path(os.environ.get("HF_HUB_CACHE", Path(home, "hub"))).expanduser()
    for snapshot in sorted(cache.glob(f"models--{HUB_MODEL.replace('/', '--')}/snapshots/*")):
        if (snapshot / _NETWORKS[0]).is_file() and (snapshot / _TOKENIZER).is_file():
            return snapshot / _NETWORKS[0], snapshot / _TOKENIZER

    hub = import_extra("huggingface_hub", "faults")
    paths = []
    for name in _NETWORKS[0], _TOKENIZER:
        path = hub.try_to_load_from_cache(HUB_MODEL, name)
        if not isinstance(path, str):
            try:
                # Offline, this fails at once, where a download would keep trying for half a minute.
                url = hub.hf_hub_url(HUB_MODEL, name)
                hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
                logger.info("Fetching %s of %s from the model hub.", name, HUB_MODEL)
                path = hub.hf_hub_download(HUB_MODEL, name)
            except Exception as error:  # the client passes on the errors of its HTTP library
                reason = type(error).__name__
                raise InputError(f"{HUB_MODEL} cannot be fetched from the model hub ({reason})") from error
        paths.append(Path(path))
    return paths[0], paths[1]
