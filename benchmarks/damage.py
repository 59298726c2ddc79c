"""Ways of damaging a file, at random."""

import re
from pathlib import Path
from random import Random

import h5py
import numpy as np

# What would run code, if anything evaluated it, makes this file in the working folder.
CANARY = "code-was-run"
WORDS = [
    *("0", "-0", "1", "-1", "2", "0.5", "1e9", "1e15", "1e308", "-1e308", "1e-320", "1e999", "nan"),
    *(".nan", "inf", ".inf", "-inf", "1,5", "0x1F", "1_0", "1j", "9**9**9", "true", "null", "None"),
    *("[]", "{}", "[[]]", "[1]", "()", "''", "all", "linear", "log", "Uniform", "<<:", "*a", "&a"),
    *"()[]{},:-#*&!|>'\"\\=;./%@~\n\r\t\0",
    *("[0, 0]", "[2, 1]", "[1e308, .nan]", "{a: 1}", "[{a: 1}]", "linear 0 0", "log 0 1e308"),
    *("\ufeff", "\u2212", "\xa0", "\u0663", "\xb2", '"\\ud800"', '"\\0"', "~nobody_here/x"),
    *("9" * 400, "x" * 5000, "(" * 300, "-" * 3000, "Uniform(0, 1e308)", "Normal(0, 1e-300)"),
    f"__import__('pathlib').Path('{CANARY}').touch()",
    f"open('{CANARY}', 'w')",
    f"!!python/object/apply:builtins.open [{CANARY}, w]",
]
PICKLE = f"cbuiltins\nopen\n(V{CANARY}\nVw\ntR.".encode()
VALUES = [
    *(0, -1, 2**62, 0.5, 1e-320, 1e308, np.nan, np.inf, 1j, True, "", "text", "[]", "{}", "null"),
    *("[[1]]", "[" * 5000, [], [1, 2], [[0.0]], [b"a", b"b"], np.zeros(3, "f8,i4")),
    *(h5py.Empty("f8"), np.void(PICKLE), np.bytes_(PICKLE), WORDS[-3]),
]


def damage(path: Path, random: Random) -> None:
    if random.random() < 0.2 or path.suffix in (".gz", ".npz"):
        path.write_bytes(_damaged_bytes(path.read_bytes(), random))
    elif h5py.is_hdf5(path):
        with h5py.File(path, "r+") as file:
            _damage_contents(file, random)
    else:
        text = path.read_text(encoding="utf-8")
        for _ in range(random.choice([1, 1, 2, 3])):
            text = _damaged_text(text, random)
        path.write_bytes(text.encode())


def _damaged_bytes(content: bytes, random: Random) -> bytes:
    # A file's structure lies mostly at its start.
    at = random.randrange(min(len(content), random.choice([3000, len(content)])))
    middle = random.choice([random.randbytes(1), random.randbytes(8), bytes(512)])
    return content[:at] + (middle + content[at + len(middle) :]) * (random.random() < 0.8)


def _damaged_text(text: str, random: Random) -> str:
    unit = random.choice([r"[\w.+-]+", r"[\w.+-]+", r"(?<=[:=] ).*", r".*\n", r"(?s)."])
    if not (pieces := list(re.finditer(unit, text))):
        return text
    piece, word = random.choice(pieces[: random.choice([40, None])]), random.choice(WORDS)
    other = random.choice(pieces)[0]
    middle = random.choice([word, word, word, other, "", piece[0] * 2, piece[0] + word])
    return text[: piece.start()] + middle + text[piece.end() :]


def _damage_contents(file: h5py.File, random: Random) -> None:
    names: list[str] = []
    file.visit(names.append)
    owners = [x for x in (file, *(file[name] for name in names)) if len(x.attrs)]
    if owners and random.random() < 0.4:
        attributes = random.choice([owners[0], random.choice(owners)]).attrs
        old = attributes.pop(key := random.choice(sorted(attributes)))
        if isinstance(old, str) and random.random() < 0.6:
            attributes[key] = _damaged_text(old, random).replace("\0", "")
        elif random.random() < 0.8:
            attributes[key] = random.choice(VALUES)
        return
    item = file[name := random.choice(names)]
    old, kept = np.asarray(item[()] if isinstance(item, h5py.Dataset) else 0), dict(item.attrs)
    del file[name]
    match random.randrange(7):
        case 0:
            return
        case 1:
            links = h5py.ExternalLink("other.h5", "x"), h5py.SoftLink(f"/{name}"), file["/"]
            file[name] = random.choice(links)
            return
        case 2:
            file.create_group(name)
        case 3:
            shape = random.choice([(10**11,), (2**32, 2**32), (10**5,) * 3])
            file.create_dataset(name, shape, float, chunks=True)
        case 4 if old.dtype.kind in "fiu":
            rows = np.atleast_1d(old)
            file[name] = random.choice([rows[:-1], rows[:0], rows[None], rows.T, rows * 0, -rows])
        case _:
            file[name] = random.choice(VALUES)
    file[name].attrs.update(kept)
