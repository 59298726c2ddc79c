"""The quick way to read a table gives what the careful way does."""

import random
from functools import partial

import numpy as np

from askance.errors import InputError
from askance.text_table import SEPARATORS, TextFile

NAMES = ["x", "band", "y"]
PLAIN = ["1.5", "-2e3", "7", "0.1234567890123456789", "nan", "inf"]
ODD = ["", " ", "1,5", "1,234", "1.234", '"1,5"', '"a', "# a", "#N/A", "True", "NA", "01", "1_0"]


def cell(draw, usual):
    noise = "".join(draw.choices('19.,e-+ "\t\xa0;', k=draw.randint(1, 4)))
    return draw.choice(draw.choices([usual, ODD, [noise]], [10, 2, 1])[0])


def outcome(read):
    try:
        table = read()
        numbers = [table.numbers("x", may_be_large=True), table.numbers("y")]
    except InputError as error:
        return str(error)
    return table.line.tolist(), table.text("band").tolist(), np.array(numbers), table.notes


def test_both_ways_agree(seed=0, count=400):
    draw = random.Random(seed)
    for separator in draw.choices(SEPARATORS, k=count):
        kinds = [PLAIN, ["g", "R", "NA"], PLAIN, PLAIN]
        widths = draw.choices(range(5), [1, 1, 1, 30, 1], k=draw.randint(1, 3))
        rows = [separator.join(cell(draw, kind) for kind in kinds[:width]) for width in widths]
        file, where = TextFile("\n".join(rows)), (1, separator, NAMES)
        quick, careful = partial(file.table, *where, ["band"]), partial(file._as_written, *where)
        np.testing.assert_equal(outcome(quick), outcome(careful), repr(file.text))


def test_a_tidy_table_is_read_the_quick_way():
    table = TextFile("title\n1,5;g;2\n\n# cloud\n2,5;R;\n").table(2, ";", NAMES, ["band"])
    assert table.is_parsed("x") and table.line.tolist() == [2, 5]
    np.testing.assert_array_equal(
        [table.numbers("x"), table.numbers("y")], [[1.5, 2.5], [2, np.nan]]
    )
    assert table.text("x").tolist() == ["1,5", "2,5"]
