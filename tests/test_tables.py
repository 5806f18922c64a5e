import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livestock_vision import InputError
from livestock_vision.formats.tables import read_table, table_writer
from tests.builders import picture, read, write


def with_metadata(root, text):
    picture(root / "images" / "a.jpg")
    write(root / "labels" / "a.txt", "0 .5 .5 .5 .5")
    write(root / "metadata.csv", text)
    return read(root).items[0]


@pytest.mark.parametrize(
    "text",
    [
        "file,animal,split\nimages/a.jpg,007,val\n",
        "\ufeffFile;Animal;Split\r\nimages\\a.jpg;007;Valid\r\n;;\r\n",
        "Round 7, barn 2\n\nFILE\tanimal\tsplit\n\nA.JPG\t 007 \tvalidation",
        'sep=;\n"file";"animal";"split";\n"./images/a.jpg";"007";"val";',
        "file_name, animal, split\na, 007, val\nfile_name, animal, split\ngone.jpg, 1, test",
    ],
)
def test_metadata_as_people_save_it(tmp_path, text):
    item = with_metadata(tmp_path, text)
    assert (item.metadata, item.split) == ({"animal": "007", "split": "val"}, "val")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("picture,animal\na.jpg,1", "no header row with a column named file"),
        ("file,split\na.jpg,later", "line 2: the split must be"),
        ("file,animal\na.jpg,1\na.jpg,2", "line 3: a.jpg has an earlier row"),
        ("file,animal\na.jpg,1,5", "line 2: has more cells"),
        ("file,animal,Animal\na.jpg,1,2", "two columns named animal"),
        ("file,animal\na.jpg,9.82E+14", "line 2: a spreadsheet has rounded"),
        ("file,animal\nb.jpg,1", "none of its files"),
    ],
)
def test_bad_metadata_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"metadata.csv.*{cause}"):
        with_metadata(tmp_path, text)


@given(st.text("=+-@'\",;ab猪", min_size=1))
def test_text_stays_text_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with table_writer(path, ("file", "value")) as write_rows:
        write_rows([(text, -1.5)])
    with path.open(encoding="utf-8", newline="") as file:
        name, value = list(csv.reader(file))[1]
    assert name[0] not in "=+-@" and value == "-1.5"
    assert read_table(path, ["file"]) == [(2, {"file": text, "value": "-1.5"})]
