"""bayesmark as a command of the engine, with the options of bayesmh that say how to sample."""

from dataclasses import dataclass, replace

from bridge.analyses.mark import options as own
from bridge.analyses.mark.animals import Animals
from bridge.analyses.mark.histories import CJS, KNOWN_FATE, refuse_other_symbols
from bridge.analyses.mark.inp import InputFile
from bridge.analyses.mark.model import capture_model
from bridge.errors import BridgeError
from bridge.formats.dataset import Dataset
from bridge.model.build import AnalysisStatement, Model
from bridge.model.variables import Variables
from bridge.syntax import scan, simulation
from bridge.syntax.bayesmh import Bayesmh, command_with
from bridge.syntax.model import parse_priors, split_qualifiers
from bridge.syntax.options import Options, file_name
from bridge.syntax.reporting import REPORTING_OPTIONS

OPTIONS = [
    *(*own.OPTIONS, *simulation.OPTIONS, *REPORTING_OPTIONS),
    *("prior", "tuning", "EForm", "EXCLude", "dryrun"),
]
_TUNING, _BURN_IN, _ROUND = 4000, 1000, 100
_RULES = "alpha(.25) beta(1) gamma(.7) tarate(.425) tolerance(.1)"


@dataclass(frozen=True)
class MarkStatement(AnalysisStatement):
    study: own.Study | None = None
    file: InputFile | None = None

    def own_data(self) -> Dataset | None:
        study = self.study
        if not (study and self.file):
            return None
        refuse_other_symbols(self.file.histories, self.file.where)
        return self.file.dataset(len(study.groups) or None, study.covariates)

    def build(self, variables: Variables) -> Model:
        assert self.study
        animals = Animals(self.study, variables, self.qualifiers, self.file)
        return capture_model(self.study, animals, self.priors)


def parse_bayesmark(text: str) -> Bayesmh:
    main, rest = scan.partition(text, ",")
    word, main = scan.first_word(main)
    kind = scan.spelling_of(word, [CJS, KNOWN_FATE], "a data type that bayesmark supports")
    options = Options(rest, "bayesmark", OPTIONS)
    if "over" in options:
        raise BridgeError("over() is not supported with bayesmark. Use groups(), and phi(group).")
    before, name = scan.partition(main, r"(?:^|\s)using(?:\s|$)")
    name, after = scan.partition(name or "", r"\s(?=i[fn]\s|\[)")
    history, qualifiers = split_qualifiers(f"{before} {after or ''}".strip())
    if len(history.split()) != (not name):
        raise BridgeError(
            f"bayesmark {kind} needs either using FILE.inp, or one variable that holds histories."
        )
    if qualifiers.weight and (name or "frequencies" in options):
        raise BridgeError("A weight is not allowed where the histories have their frequencies.")
    study = own.parse_study(kind, file_name(name) if name else None, history, options)
    file = InputFile(study.path) if study.path else None
    statement = MarkStatement((), qualifiers, (), parse_priors(options), study=study, file=file)
    return _with_schedule(f"bayesmark {text}", statement, options)


def _with_schedule(text: str, statement: MarkStatement, options: Options) -> Bayesmh:
    """MARK's random walk moves one parameter at a time, and is tuned before its burn-in."""
    tuning, burn_in = options.integer("tuning", 0), options.integer("burnin", 0)
    if not (statement.study and statement.study.walks):
        if tuning is not None:
            raise BridgeError("tuning() needs method(rwmh).")
        return command_with(text, statement, options)
    tuning = _TUNING if tuning is None else tuning
    if "adaptation" not in options:
        rules = f"every({_ROUND}) miniter({tuning // _ROUND}) maxiter({tuning // _ROUND}) {_RULES}"
        options.absorb(Options(f"adaptation({rules})", "bayesmark", OPTIONS))
    command = command_with(text, statement, options)
    settings = replace(
        command.simulation,
        burnin=tuning + (_BURN_IN if burn_in is None else burn_in),
        block_defaults=replace(command.simulation.block_defaults, split=True),
    )
    return replace(command, simulation=settings)
