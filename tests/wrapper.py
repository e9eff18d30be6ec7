"""What the tests of Stata's wrapper share."""

from pathlib import Path

import pytest
from standin import StataError

LOGIT = "sick x i.a, likelihood(logit) prior({sick:}, normal(0,100))"


def failure(stata, line):
    with pytest.raises(StataError) as caught:
        stata.type(line)
    return caught.value.code, " ".join(stata.output.split())


def run_folders(stata):
    return [path for path in Path(stata.c["tmpdir"]).iterdir() if path.is_dir()]


def edit(stata, name, old, new):
    path = stata.adopath[0] / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
