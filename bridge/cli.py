"""The `mcmcbridge` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from bridge.commands.session import Session
from bridge.errors import BridgeError

DONE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 0, 2, 3, 130

_RUN_HELP = """\
commands:
  bayesmh y [xvars] [if] [in] [fweight], likelihood(...) prior(...) [options]
  bayesmh y = (expression) ..., likelihood(...) prior(...) [options]
  bayesmh [, hpd clevel(#) saving(FILE)]     show or save the last fit again
  use FILE | tsset [panel] time | fvset base RULE varlist | set seed #

common options of bayesmh:
  mcmcsize(#) burnin(#) thinning(#) nchains(#) rseed(#) initial(...) dryrun
  method(auto|conjugate|independence|nuts|mixture|rwmh)
  clevel(#) hpd dots saving(FILE[, replace])

example:
  mcmcbridge run --data auto.dta \\
    'bayesmh foreign mpg, likelihood(logit) prior({foreign:}, normal(0,100))'

exit status: 0 done; 2 bad input; 3 finished, but a fit did not converge
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"mcmcbridge {version('mcmcbridge')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcmcbridge", description="Bayesian MCMC in the language of Stata's bayesmh."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    run = parser.add_subparsers(required=True, metavar="ACTION").add_parser(
        "run",
        help="run commands, in order, on one dataset",
        epilog=_RUN_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    run.add_argument("--data", metavar="FILE", help="a .dta or .csv file")
    run.add_argument("--json", action="store_true", help="print a line of JSON for each result")
    run.add_argument("commands", nargs="+", metavar="'COMMAND'", help="as typed in Stata")
    return parser


def _run(data: str | None, commands: Sequence[str], as_json: bool) -> int:
    session, status = Session(data), DONE
    for command in commands:
        result = session.run(command)
        for note in (replace(result, text="") if as_json else result).notes_beside_text:
            print(note, file=sys.stderr)
        if as_json and not result.is_empty:
            print(result.to_json(), flush=True)
        elif result.text and not as_json:
            print(f"\n{result.text}", flush=True)
        if result.scalars.get("converged") == 0:
            status = NOT_CONVERGED
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return _run(options.data, options.commands, options.json)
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
