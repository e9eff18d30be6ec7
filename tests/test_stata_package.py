"""The package files, the help and the dialog, as far as they can be checked without Stata."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from conftest import ROOT
from standin import Stata

from bridge.cli import main
from bridge.commands import analyses
from bridge.commands.estimators.call import ESTIMATORS
from bridge.report.smcl import escaped
from bridge.syntax import prefix, scan
from bridge.syntax.bayesmh import OPTIONS
from bridge.syntax.simulation import METHODS

WRAPPER = ROOT / "stata_ado"
DIRECTIVES = {
    *"smcl viewerdialog vieweralsosee viewerjumpto title marker p p_end pstd phang phang2 phang3".split(),
    *"bf it cmd cmdab opt help helpb hline c depvar indepvars ifin".split(),
    *"synoptset synopthdr synoptline syntab synopt p2colreset".split(),
}


def test_the_package_lists_every_file_and_all_are_of_the_engines_version():
    listed = re.findall(r"^[fF] (.*)", (WRAPPER / "bridge.pkg").read_text(), re.MULTILINE)
    present = {path.name for path in WRAPPER.iterdir() if path.is_file()}
    assert {*listed, "bridge.pkg", "stata.toc"} == present
    for name in present:
        text = (WRAPPER / name).read_text()
        assert text.endswith("\n")
        assert set(re.findall(r"\b\d+\.\d+\.\d+\b", text)) <= {version("mcmcbridge")}


def test_install_records_the_engine_and_spares_another_program(capsys):
    assert (
        main(["install", "stata", "--dir", "a/b"])
        == main(["install", "stata", "--dir", "a/b"])
        == 0
    )
    assert (
        Path(Path("a/b/bridge_engine.txt").read_text().strip()).parent
        == Path(sys.executable).parent
    )
    Path("a/bridge.ado").write_text("program bridge\nend\n")
    assert main(["install", "stata", "--dir", "a"]) == 2
    assert "another program" in capsys.readouterr().err


def test_the_shim_needs_only_the_standard_library():
    imported = re.findall(
        r"^(?:import|from) (\w+)", (WRAPPER / "mcmcbridge_shim.py").read_text(), re.M
    )
    assert set(imported) - sys.stdlib_module_names == {"sfi"}


@pytest.mark.parametrize("name", sorted(path.name for path in WRAPPER.glob("*.sthlp")))
def test_help_is_well_formed(name):
    text = (WRAPPER / name).read_text()
    assert text.startswith("{smcl}\n")
    assert all(len(line) < 244 and line.count("{") == line.count("}") for line in text.splitlines())
    assert set(re.findall(r"\{(\w+)", text)) <= DIRECTIVES
    for file, marker in re.findall(r"(bridge\w*)##(\w+)", text):
        assert f"{{marker {marker}}}" in (WRAPPER / f"{file}.sthlp").read_text()


def test_the_help_names_every_option_and_its_examples_run(stata_data):
    pages = "".join(path.read_text() for path in sorted(WRAPPER.glob("*.sthlp")))
    words = set(re.findall(r"\w+", re.sub(r"(opt \w+|cmdab:\w+):", r"\1", pages)))
    options = {option.lower().rstrip("#") for option in [*OPTIONS, *prefix.OPTIONS]}
    assert (options | set(ESTIMATORS)) - words <= {"nodots"}
    main(["install", "stata", "--dir", "ado"])
    stata = Stata(Path("ado").absolute(), Path.cwd(), 14)
    stata.natives["sysuse"] = lambda stata, name: stata.execute(f'use "{stata_data / name}.dta"')
    # The self-contained methods run the examples of their own pages.
    own = [path for path in WRAPPER.glob("*.sthlp") if path.stem[7:] not in analyses.COMMANDS]
    pages = "".join(path.read_text() for path in sorted(own))
    lines = re.findall(r"\{phang[23]\}\{cmd:(?:\. )?(.*)\}\{p_end\}", pages)
    shown = stata.type("\n".join(lines).replace(escaped("{"), "{").replace(escaped("}"), "}"))
    assert shown.count("Median") == 8 and "mylogit was translated" in shown


def test_the_dialog_refers_only_to_what_exists():
    text = (WRAPPER / "bridge.dlg").read_text()
    assert len(re.findall("^BEGIN$", text, re.M)) == len(re.findall("^END$", text, re.M))
    tabs = re.findall(r"DIALOG (\w+),.*?\nBEGIN\n(.*?)\nEND", text, re.DOTALL)
    controls = {
        f"{tab}.{name}"
        for tab, body in tabs
        for name in re.findall(r"^  [A-Z]+ +(\w+)", body, re.M)
    }
    used = set(re.findall(r"\b(?:main|prior|sim)\.\w+", text.partition("PROGRAM command")[2]))
    assert used == {control for control in controls if ".tx_" not in control}
    assert all(
        scan.spelt(name, [*OPTIONS, "replace"]) for name in re.findall(r" option\((\w+)\)", text)
    )
    lists = dict(re.findall(r"LIST (\w+)\nBEGIN\n(.*?)\nEND", text, re.DOTALL))
    assert set(re.findall(r"contents\((\w+)\)", text)) == set(lists)
    assert tuple(lists["methods"].split()) == METHODS
