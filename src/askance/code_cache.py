"""Keeping compiled code on disk, so that the next process need not compile it again.

JAX decides what is kept and under which key: a hash of the whole program, the compiler's options
and its version. Only the store is replaced. JAX's own writes in place, so a kill or a full disk
leaves an entry that warns and misses for ever.
"""

import hashlib
import inspect
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from askance.errors import InputError
from askance.files import write_whole
from askance.worker_process import usable_cores

MOST_BYTES = 500_000_000
# Small entries count as this much, because clusters limit the number of files too.
_LEAST_BYTES = 100_000
_DIGEST_BYTES = 32
_ENTRIES = ("*.code", ".*.part")
_CPU_FACTS = r"(?m)^(?:vendor_id|cpu family|model|model name|flags|Features|CPU part)\s*:.*"

_folder: Path | None = None


def cache_compiled_code() -> Path | None:
    """Keep all that JAX compiles in this process on disk, and reuse what is there.

    Gives the folder: `askance` in the user's cache folder, or in JAX_COMPILATION_CACHE_DIR.
    Gives None if JAX_ENABLE_COMPILATION_CACHE is false, or that folder is not the user's own.
    """
    # On some processors XLA logs a false alarm for each entry that it loads (openxla/xla#44565).
    # Its real errors are raised too. This has effect only before JAX is imported.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import jax

    settings = jax.config.values
    chosen = settings["jax_compilation_cache_dir"]
    if _folder and chosen == str(_folder):
        return _folder
    # JAX takes an empty name to mean no cache, and looks after remote ones itself.
    if not settings["jax_enable_compilation_cache"] or chosen == "" or "://" in (chosen or ""):
        return None
    if chosen:
        return use_folder(Path(chosen, "askance").absolute())
    try:
        Path.home()
    except RuntimeError:  # as for a container's nameless user
        return None
    return use_folder(user_cache_path("askance", appauthor=False))


def folder_in_use() -> Path | None:
    return _folder


def use_folder(folder: Path | None) -> Path | None:
    """Cache in `folder`, if there is one and it is private. Otherwise cache nothing."""
    global _folder
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    _folder = folder if folder and _made_private(folder) else None
    most_bytes = jax.config.values["jax_compilation_cache_max_size"]
    jax.config.update("jax_compilation_cache_dir", _folder and str(_folder))
    if _folder:
        # A fit compiles many small programs, and each is read faster than it is compiled.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # On a GPU, XLA would keep files of its own there, outside the store's care.
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
        # JAX has no public way to give it a store. Should this name go, it uses its own.
        inspect.getmodule(reset_cache).get_file_cache = lambda path: (  # type: ignore[union-attr]
            Store(Path(path), MOST_BYTES if most_bytes < 0 else most_bytes),
            path,
        )
    reset_cache()
    return _folder


class Store:
    """A file for each entry, with a checksum. Whatever goes wrong with one is only a miss."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._path = folder  # JAX reads this name
        self._most_bytes = most_bytes
        self._machine = _machine()
        self._room = 0

    def get(self, key: str) -> bytes | None:
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        with suppress(OSError):  # a folder that has become read-only still serves
            os.utime(file)
        digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        return code if digest == _digest(file, code) else None

    def put(self, key: str, code: bytes) -> None:
        file = self._file(key)
        with suppress(OSError, InputError):
            write_whole(file, _digest(file, code) + code)
            self._room -= max(len(code), _LEAST_BYTES)
            if self._room < 0:
                self._prune()

    def _file(self, key: str) -> Path:
        return self._path / f"{hashlib.sha256((self._machine + key).encode()).hexdigest()}.code"

    def _prune(self) -> None:
        """Drop what was used longest ago, to leave room for a tenth of the limit."""
        self._room = self._most_bytes // 10
        entries = []
        for file in (file for pattern in _ENTRIES for file in self._path.glob(pattern)):
            with suppress(FileNotFoundError):  # another process may be pruning too
                status = file.stat()
                entries.append((status.st_mtime_ns, max(status.st_size, _LEAST_BYTES), file))
        total = self._room
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self._most_bytes:
                file.unlink(missing_ok=True)


def _digest(file: Path, code: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + code).digest()


def _made_private(folder: Path) -> bool:
    """Whoever can write to the folder can run code as this user."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _machine() -> str:
    """Code is made for one kind of processor and one number of cores, and homes are shared."""
    try:
        processor = sorted(set(re.findall(_CPU_FACTS, Path("/proc/cpuinfo").read_text())))
    except OSError:
        processor = []
    cores = os.environ.get("PJRT_NPROC") or usable_cores()
    return f"{platform.machine()} {processor or platform.node()} {cores}"
