"""The `mcmcbridge` command."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bridge.commands import chain_files
from bridge.commands.saving import SaveError, rescuing_unsaved
from bridge.commands.session import Session
from bridge.errors import BridgeError
from bridge.formats.draws.registry import CHAIN_FORMATS, Destination
from bridge.hosts.dofile import DoFile
from bridge.report.result import Interrupted, Result
from bridge.threads import numerical_work

DONE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 0, 2, 3, 130

_RUN_HELP = """\
commands:
  bayes [, options]: regress|logit|poisson|ologit|streg|... y xvars [, options]
  bayesmh y [xvars] [if] [in] [fweight], likelihood(...) prior(...) [options]
  bayesmh y = (expression) ..., likelihood(...) prior(...) [options]
  bayesmh (y1 xvars, likelihood(...)) (y2 xvars, likelihood(...)), prior(...) [options]
  bayesmh [, hpd clevel(#) saving(FILE)]     show or save the last fit again
  bayesmh, extend(#) | until(...)            continue the last fit
  bayesmh (y1 xvars) (y2 xvars), llevaluator(NAME[, parameters(...)]) prior(...)
  bayesmh y [xvars], evaluator(NAME[, ...])  NAME.ado holds the Stata program
  bayesmh [y xvars], llevaluator(NAME, source(FILE.R|FILE.py) parameters(...)) prior(...)
  bayesstats summary|ess|grubin|geweke [{parameter} (label: expression)] [using FILE]
  bayestest interval {parameter}, lower(#) upper(#)
  bayesstats ic|loo|waic [NAMES] | bayestest model [NAMES]
  bayesgraph diagnostics|trace|ac|histogram|kdensity|cusum|matrix|rank|interval, saving(F.png)
  bayespredict NEW, mean | bayesreps STUB*, nreps(#) | bayesstats ppvalues [@max ...]
  bayesmargins, at(x=(0 1)) difference | bayesgraph prior|ppcheck | bayesreport using FILE.html
  bayesmark cjs|knownfate using FILE.inp, groups(...) phi(...) p(...) s(...)
  bayesfactor ttest x [== y] | tabulate a b | regress y xvars | anova y a##b
  bayesbart y xvars, treatment(z) | bayesbart|bayesgraph inclusion|dependence [xvars]
  use FILE | tsset [panel] time | stset time | fvset base RULE varlist | set seed #
  estimates store|restore|save|use NAME
  chains use FILE [FILE ...] [, names(...) discard(#) trim trust]
  chains save FILE [, to(FORMAT) replace]

common options of bayesmh and bayes:
  mcmcsize(#) burnin(#) thinning(#) nchains(#) rseed(#) initial(...) dryrun
  method(auto|conjugate|independence|nuts|mixture|rwmh)
  clevel(#) hpd eform show(...) dots saving(FILE[, replace])
  until(rhat(#) ess(#) maxtime(SECONDS) maxsize(#)) checkpoint(FILE) over(var) scheduler(ADDRESS)
  of bayes alone: normalprior(#) igammaprior(# #) weakprior statapriors or irr

example:
  mcmcbridge run --data auto.dta \\
    'bayesmh foreign mpg, likelihood(logit) prior({foreign:}, normal(0,100))'

exit status: 0 done; 2 bad input or a failed save; 3 finished, but a fit or chains that were
  read have not converged; 130 interrupted
"""
_CONVERT_HELP = """\
The formats of the inputs are recognised, and several inputs are the chains of one model.
FILE.RData#name chooses an object. Without --to, the suffix of OUT gives the format:
  .dta dta   .rds .RData mcmc.list   .txt coda   .nc netcdf   .parquet   .feather   .csv
CODA and Stan's CSV have a file for each chain: OUTindex.txt and OUTchain1.txt; OUT_1.csv.
Whatever a format cannot hold is named on standard error.

example:
  mcmcbridge convert output_1.csv output_2.csv fit.rds --to draws_df
"""
_DO_HELP = """\
A do-file may use the commands of `mcmcbridge run`, with or without the word bridge, and:
  use, import delimited, clear, set obs, generate, replace, keep, drop, summarize, count,
  scalar, matrix, local, global, forvalues, foreach, while, if, program, display,
  quietly, capture, comments and #delimit
Anything else stops the run, with its file and line.

exit status: 0 done; 2 bad input or a failed save; 3 finished, but a fit or chains that were
  read have not converged; 130 interrupted
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from bridge.extras import version

        print(f"mcmcbridge {version()}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcmcbridge", description="Bayesian MCMC in the language of Stata's bayesmh."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(
        run: Callable[[argparse.Namespace], int], summary: str, more: str = ""
    ) -> argparse.ArgumentParser:
        own = actions.add_parser(
            run.__name__.strip("_"),
            help=summary,
            epilog=more,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        own.set_defaults(action=run)
        return own

    run = action(_run, "run commands, in order, on one dataset", _RUN_HELP)
    run.add_argument(
        "--data", metavar="FILE", help="a .dta, .csv, .xlsx, .rds, .parquet or .sav file"
    )
    run.add_argument("commands", nargs="+", metavar="'COMMAND'", help="as typed in Stata")
    do = action(_do, "run a Bayesian do-file without Stata", _DO_HELP)
    do.add_argument("file", type=Path, metavar="FILE.do")
    do.add_argument("arguments", nargs="*", metavar="ARGUMENT", help="for the do-file's args")
    for own in (run, do):
        own.add_argument("--json", action="store_true", help="print a line of JSON for each result")
    convert = action(_convert, "write saved chains in another program's format", _CONVERT_HELP)
    convert.add_argument("inputs", nargs="+", type=Path, metavar="IN")
    convert.add_argument("output", type=Path, metavar="OUT")
    convert.add_argument("--to", metavar="FORMAT", help=", ".join(CHAIN_FORMATS))
    convert.add_argument("--names", help="of the parameters, in order: 'y:x y:_cons var'")
    convert.add_argument("--discard", default="0", metavar="N", help="each chain's first N draws")
    convert.add_argument("--trim", action="store_true", help="cut the chains to the shortest")
    convert.add_argument("--trust", action="store_true", help="let R open a fit of Stan")
    convert.add_argument("--replace", action="store_true", help="overwrite OUT")
    install = action(_install, "install the Stata wrapper or the R package")
    install.add_argument("host", choices=["stata", "r"])
    install.add_argument("--dir", type=Path, help="a folder on Stata's ado-path, or a library of R")
    action(_doctor, "report the engine and its extras")
    worker = action(_worker, "serve Stata or R, whose wrappers start this")
    worker.add_argument("folder", type=Path, nargs="?", help="of one run; else read from stdin")
    return parser


class _Printer:
    def __init__(self, as_json: bool) -> None:
        self._as_json, self.status = as_json, DONE

    def report(self, result: Result) -> None:
        for note in (replace(result, text="") if self._as_json else result).notes_beside_text:
            print(note, file=sys.stderr)
        if self._as_json and not result.is_empty:
            print(result.to_json(), flush=True)
        elif result.text and not self._as_json:
            print(f"\n{result.text}", flush=True)
        if result.scalars.get("converged") == 0:
            self.status = NOT_CONVERGED

    def write(self, text: str) -> None:
        print(text, end="", file=sys.stderr if self._as_json else sys.stdout, flush=True)


def _print_note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _run(options: argparse.Namespace) -> int:
    session, printer = Session(options.data), _Printer(options.json)
    with rescuing_unsaved(session.state, _print_note):
        for command in options.commands:
            try:
                printer.report(session.run(command))
            except (Interrupted, SaveError) as stop:
                printer.report(stop.result)
                raise
    return printer.status


def _do(options: argparse.Namespace) -> int:
    printer = _Printer(options.json)
    do_file = DoFile(printer.report, printer.write)
    with rescuing_unsaved(do_file.state, _print_note):
        do_file.run_file(options.file, options.arguments)
    return printer.status


def _convert(options: argparse.Namespace) -> int:
    destination = Destination.of(options.output, options.to, options.replace)
    reading = chain_files.reading_with(options.names, options.trust, options.trim)
    with numerical_work():
        result = chain_files.convert(options.inputs, destination, reading, options.discard)
    _Printer(as_json=False).report(result)
    return DONE


def _install(options: argparse.Namespace) -> int:
    from bridge.hosts.install import install_r, install_stata

    print((install_r if options.host == "r" else install_stata)(options.dir))
    return DONE


def _doctor(options: argparse.Namespace) -> int:
    from bridge.hosts.install import doctor

    print(doctor())
    return DONE


def _worker(options: argparse.Namespace) -> int:
    from bridge.hosts.worker import serve

    serve(options.folder)
    return DONE


def _interrupt_on_signals() -> None:
    """Take a batch system's notice to stop, or the loss of the terminal, as Ctrl-C is taken."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32" or signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def hang_up(*_: object) -> None:
        # The terminal and then its shell each send one, and writing to the terminal now fails.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for descriptor in terminals:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        raise KeyboardInterrupt

    signal.signal(signal.SIGHUP, hang_up)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # The process is ours, and what is imported stays. Searching it for garbage, now and again
        # at the exit, would take a fifth of a short command.
        gc.freeze()
        atexit.register(gc.freeze)
    options = _parser().parse_args((sys.argv[1:] if arguments is None else arguments) or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks must not cost the whole table.
        sys.stdout.reconfigure(errors="backslashreplace")
    if options.action is not _worker and threading.current_thread() is threading.main_thread():
        _interrupt_on_signals()
    try:
        status: int = options.action(options)
        return status
    except BridgeError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("error: Out of memory. Lower mcmcsize() or nchains().", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would report it again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
