"""Find the evaluator that a command names. A language's code is imported only when it is used."""

from pathlib import Path

from bridge.errors import BridgeError
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import Program
from bridge.evaluators.stata.translate import StataProgram
from bridge.formats import files
from bridge.formats.encodings import file_encoding, iconv_name
from bridge.syntax.evaluator import EvaluatorStatement


def load_program(contract: Contract, host: Host) -> Program:
    statement = contract.statement
    if statement.source is None:
        program = host.evaluator(contract) or StataProgram(contract, host)
    else:
        _refuse_statas_own(statement)
        places = [folder / statement.source for folder in host.folders]
        path = files.existing(next((place for place in places if place.is_file()), places[0]))
        if path.suffix.lower() not in (".r", ".py"):
            raise BridgeError(f"source({path}) must be a file of R (.R) or Python (.py).")
        return (_in_r if path.suffix.lower() == ".r" else _in_python)(contract, path)
    if program.language != "Stata":
        _refuse_statas_own(statement)
    return program


def _refuse_statas_own(statement: EvaluatorStatement) -> None:
    if statement.passthru or statement.only_total:
        raise BridgeError("passthruopts() and scalarlnden are for evaluators written in Stata.")
    if statement.qualifiers.weight:
        raise BridgeError(
            "An evaluator in R or Python takes no weights: apply them in the function."
        )


def _in_r(contract: Contract, path: Path) -> Program:
    from bridge.evaluators.r.program import RProgram
    from bridge.evaluators.r.session import OwnSession

    session = OwnSession()
    try:
        source = {"source": str(path), "encoding": iconv_name(file_encoding(path))}
        session.ask("load", source | {"name": contract.statement.program})
        return RProgram(contract, session.ask, session)
    except BaseException:
        session.close()
        raise


def _in_python(contract: Contract, path: Path) -> Program:
    from bridge.evaluators.python.program import PythonProgram, function_in

    return PythonProgram(contract, function_in(path, contract.statement.program))
