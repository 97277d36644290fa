import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.capture import EXTENDED
from canwarden.codegen.bindings import load_ffi
from canwarden.codegen.id_hash import find_id_hash
from canwarden.codegen.toolchain import CompileError, cached_product, compile_host_library
from canwarden.model.file import MAX_IDS


def test_declarations_come_from_the_header():
    sources = {"twice.h": "#include <stdint.h>\nint32_t twice(int32_t x);\n"}
    sources["twice.c"] = '#include "twice.h"\nint32_t twice(int32_t x) { return 2 * x; }\n'
    assert load_ffi(sources, "twice.h").dlopen(str(compile_host_library(sources, "twice"))).twice(21) == 42


def test_a_warning_is_an_error_in_one_line():
    with pytest.raises(
        CompileError, match=r"^the C compiler failed: bad\.c:1:\d+: error: unused variable.*\Z"
    ):
        compile_host_library({"bad.c": "void f(void) { int unused; }\n"}, "bad")


def test_a_product_is_made_once_and_again_if_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("CANWARDEN_CACHE", str(tmp_path))
    runs = []

    def make(scratch):
        runs.append(scratch)
        (scratch / "out").write_text("whole")

    assert cached_product("recipe", "out", make) == cached_product("recipe", "out", make)
    assert len(runs) == 1
    cached_product("recipe", "out", make).write_text("who")
    assert cached_product("recipe", "out", make).read_text() == "whole"
    assert len(runs) == 2


can_id = st.integers(0, 0x7FF) | st.integers(EXTENDED, EXTENDED | 0x1FFF_FFFF)
# J1939 IDs often differ in a few high bits alone.
spaced_ids = st.integers(0, 21).map(lambda shift: [EXTENDED | index << shift for index in range(MAX_IDS)])


@given(st.lists(can_id, min_size=1, max_size=MAX_IDS, unique=True) | spaced_ids)
def test_the_id_hash_is_perfect_and_small(ids):
    found = find_id_hash(ids)
    buckets = [each * found.multiplier % 2**32 >> 32 - found.bits for each in ids]
    assert [found.table[bucket] for bucket in buckets] == list(range(len(ids)))
    assert len(found.table) <= 4096
