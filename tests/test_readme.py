"""The README's first screen: the table of first commands, and the output that it shows."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import bridge
from bridge.cli import main

README = (ROOT / "README.md").read_text("utf-8")
NUMBER = r"-?\d*\.\d+"


def first_command(user):
    return re.search(rf"^\| \[{user}\].*`(.*)` \|$", README, re.M)[1]


@pytest.fixture(autouse=True)
def _as_in_the_checkout(_in_scratch_folder):
    for folder in ("fixtures", "examples"):
        Path(folder).symlink_to(ROOT / folder)


def test_the_output_shown_is_what_the_command_prints(capsys):
    command, shown = re.search(r"```sh\n(.*?)```\s+```text\n(.*?)```", README, re.S).groups()
    assert main(shlex.split(command.replace("\\\n", ""))[1:-1]) == 0
    printed = capsys.readouterr().out
    assert re.sub(NUMBER, "", printed).split() == re.sub(NUMBER, "", shown).split()
    # Another type of processor gives other draws. The table may differ by 5 of its errors.
    ours, theirs = ([float(x) for x in re.findall(NUMBER, text)] for text in (printed, shown))
    assert ours[:5] == pytest.approx(theirs[:5], abs=0.06)
    assert ours[3] == pytest.approx(theirs[3], abs=0.02)  # The log marginal likelihood.
    found, expected = (np.reshape(x[5:], (-1, 6)) for x in (ours, theirs))
    assert (abs(found - expected) < 5 * expected[:, [2]] * [1.4, 1, 0.02, 1.8, 3.8, 3.8]).all()


def test_the_first_commands_for_python_the_shell_and_old_chains():
    fit = eval(first_command("Python"))
    fit.save("fit.dta")
    for user in ("A do-file", "Old chains"):
        assert main(shlex.split(first_command(user))[1:]) == 0
    assert (bridge.read_chains("fit.rds").draws == fit.draws).all()


def test_the_first_commands_for_stata(new_stata, stata_data):
    stata = new_stata()
    stata.natives["sysuse"] = lambda stata, name: stata.execute(f'use "{stata_data / name}.dta", clear')  # fmt: skip
    page = re.findall(r"^\. (.*)", (ROOT / "docs" / "stata.md").read_text("utf-8"), re.M)
    assert stata.type("\n".join([*page, first_command("Stata")])).count("Median") == 3
