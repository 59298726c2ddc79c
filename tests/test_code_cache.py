import os
from pathlib import Path

import jax
import numpy as np
import pytest

from askance import code_cache
from askance.code_cache import Store, cache_compiled_code, folder_in_use, use_folder
from askance.parallel import Pool

pytestmark = pytest.mark.filterwarnings("error:.*compilation cache")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user who has set none of JAX's options."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    suites = folder_in_use()
    use_folder(None)
    yield tmp_path
    use_folder(suites)


def scaled(factor):
    """Twice `factor`, by a program new to this process; and whether it came from the disk."""
    events = []

    def listen(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    value = float(jax.jit(lambda x: factor * x)(np.float32(2)))
    jax.monitoring.unregister_event_listener(listen)
    return value, "/jax/compilation_cache/cache_hits" in events


def test_the_same_program_is_read_back_and_an_edited_one_is_not(home):
    folder = cache_compiled_code()
    assert folder.is_relative_to(home) and folder.stat().st_mode & 0o777 == 0o700
    assert cache_compiled_code() == folder
    assert [scaled(3), scaled(3), scaled(4)] == [(6, False), (6, True), (8, False)]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + x[100:]])
def test_a_damaged_entry_is_made_again_in_silence(home, damage):
    folder = cache_compiled_code()
    scaled(3)
    (entry,) = folder.glob("*.code")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [scaled(3), scaled(3)] == [(6, False), (6, True)]


def test_a_full_disk_only_costs_the_entry(home, monkeypatch):
    folder = cache_compiled_code()
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space")))
    assert scaled(3) == (6, False) and not list(folder.iterdir())


def test_a_folder_that_cannot_be_made_or_is_open_to_others_is_not_used(home):
    (home / "file").touch()
    (home / "open").mkdir()
    (home / "open").chmod(0o777)
    for folder in (home / "file/below", home / "open"):
        assert use_folder(folder) is None
        assert [scaled(3), scaled(3)] == [(6, False), (6, False)]


def test_a_user_with_no_home_has_no_cache(home, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(home)
    assert cache_compiled_code() is None and not list(home.iterdir())


def test_the_users_settings_of_jax_hold(home):
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        assert cache_compiled_code() is None and not list(home.iterdir())
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    jax.config.update("jax_compilation_cache_dir", str(home / "scratch"))
    assert cache_compiled_code() == home / "scratch/askance"


def test_code_for_another_processor_or_number_of_cores_is_not_loaded(tmp_path, monkeypatch):
    def store(flags, cores):
        monkeypatch.setattr(Path, "read_text", lambda _: f"cpu MHz: {os.urandom(4)}\n{flags}\n")
        monkeypatch.setenv("PJRT_NPROC", cores)
        return Store(tmp_path, code_cache.MOST_BYTES)

    store("flags\t: avx2 avx512f", "2").put("key", b"code")
    assert store("flags\t: avx2 avx512f", "2").get("key") == b"code"
    assert store("flags\t: avx2", "2").get("key") is None
    assert store("flags\t: avx2 avx512f", "1").get("key") is None


def test_the_size_is_bounded_and_what_was_used_last_stays(tmp_path):
    (tmp_path / "notes.txt").touch()
    (tmp_path / ".left.code.1.part").touch()
    store = Store(tmp_path, 2_000_000)
    for index in range(30):
        store.put(str(index), bytes(150_000))
        for file in tmp_path.iterdir():  # clocks may be coarse
            os.utime(file, (0, file.stat().st_mtime - 1))
        assert store.get("0")
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2_000_000
    assert store.get("29") and not store.get("1")
    assert [x.name for x in tmp_path.iterdir() if x.suffix != ".code"] == ["notes.txt"]


def test_local_workers_share_the_cache(home):
    folder = cache_compiled_code()
    with Pool(1).started() as workers:
        assert dict(workers.spread(lambda x: float(jax.numpy.square(x)), [3.0])) == {3: 9}
    assert list(folder.glob("*.code"))
