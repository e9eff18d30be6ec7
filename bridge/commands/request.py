"""What the commands that need only draws have in common: whose draws, and how they are shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.chains.diagnostics import FEWEST_DRAWS
from bridge.commands.chain_verdict import judge_chains
from bridge.commands.estimates import cautions_on
from bridge.commands.state import State
from bridge.errors import BridgeError, listed
from bridge.formats.draws.format import Reading
from bridge.formats.draws.registry import read_chains
from bridge.post.density import LARGEST_DRAW
from bridge.post.selection import Quantities, subset
from bridge.report import posterior as layout
from bridge.report.estimates import paragraphs
from bridge.report.result import Result, Table
from bridge.syntax import scan
from bridge.syntax.options import Options, number_list
from bridge.syntax.reporting import effects_to_show
from bridge.syntax.specs import Derived, parse_specs, split_using

SHARED_OPTIONS = ["skip", "NOLEGend", "chains", "SHOWREffects"]


@dataclass(frozen=True)
class Part:
    """What a command finds in one set of chains."""

    table: Table
    text: str
    figures: Sequence[tuple[str, str]] = ()
    scalars: Mapping[str, float] = field(default_factory=dict)


def drawable(draws: Floats) -> list[bool]:
    """Return for each parameter of draws[chain, draw, parameter] whether a graph can show it."""
    sizes = np.maximum(draws.max(axis=(0, 1)), -draws.min(axis=(0, 1)))
    return [bool(size < LARGEST_DRAW) for size in sizes]


def no_graph_note(names: Sequence[str]) -> str:
    braced = listed(f"{{{name}}}" for name in names)
    return f"There is no graph of {braced}: some draws are missing or infinite."


class Request:
    def __init__(
        self,
        state: State,
        command: str,
        text: str,
        own: Sequence[str],
        unsupported: Sequence[str] = (),
    ) -> None:
        main, rest = scan.partition(text, ",")
        spellings = [*own, *SHARED_OPTIONS]
        self.command, self.options = (
            command,
            Options(rest, command, spellings, unsupported),
        )
        self.main, path = split_using(main)
        reading = Reading()
        whole = read_chains([path], reading) if path else state.draws()
        asked = self.options.text("chains") or "_all"
        everything = list(range(1, len(whole.draws) + 1))
        self.numbers = everything if asked == "_all" else list(dict.fromkeys(number_list(asked)))
        self.skip = self.options.integer("skip", 0) or 0
        is_whole = self.numbers == everything and not self.skip
        in_use = whole if is_whole else subset(whole, self.numbers, self.skip)
        self.quantities = Quantities(in_use, state.host, effects_to_show(self.options))
        self.labels: dict[str, str] = whole.metadata.get("shown", {}).get("level_labels", {})
        self.verdict = judge_chains(whole, self.numbers)
        self.cautions = cautions_on(whole)
        self.meanings: dict[str, str] = {}
        self.path, self.is_from_file, self.notes = path, path is not None, reading.notes

    def chosen(self) -> Chains:
        specs = parse_specs(self.main)
        self.meanings = {x.label: x.expression for x in specs if isinstance(x, Derived)}
        return self.quantities.chosen(specs)

    def finite(self) -> Chains:
        """Those of the chosen that can be drawn."""
        chosen = self.chosen()
        is_finite = dict(zip(chosen.names, drawable(chosen.draws), strict=True))
        if all(is_finite.values()):
            return chosen
        remark = no_graph_note([name for name in chosen.names if not is_finite[name]])
        if not any(is_finite.values()):
            raise BridgeError(remark)
        self.notes.append(remark)
        return Quantities(chosen).only(list(filter(is_finite.get, chosen.names))).chosen([])

    def gaps(self, chains: Chains) -> list[str]:
        """Why diagnostics are missing, or cannot be trusted."""
        if chains.draws.shape[1] < FEWEST_DRAWS:
            return [f"Diagnostics are missing: they need {FEWEST_DRAWS} draws from each chain."]
        lows, highs = chains.draws.min(axis=1), chains.draws.max(axis=1)
        still = (lows == highs) & np.isfinite(lows)
        names = np.array([f"{{{name}}}" for name in chains.names])
        motionless, notes = still.all(axis=0), []
        is_apart = np.ptp(lows, axis=0) > 0
        if len(constant := names[motionless & ~is_apart]):
            notes.append(f"Diagnostics are missing where draws never change: {listed(constant)}.")
        if len(stuck := names[motionless & is_apart]):
            notes.append(f"Rc and R-hat are infinite for chains stuck apart: {listed(stuck)}.")
        if len(odd := names[~np.isfinite(chains.draws).all(axis=(0, 1))]):
            notes.append(f"Figures are missing where draws are missing or infinite: {listed(odd)}.")
        return notes + [
            f"Chain {number} never moves in {listed(names[own])}."
            for number, own in zip(self.numbers, still & ~motionless, strict=True)
            if own.any()
        ]

    def result(
        self,
        title: str,
        name: str,
        chains: Chains,
        find: Callable[[Chains], Part],
        remarks: list[str],
        cautions: Sequence[str] = (),
    ) -> Result:
        """With sepchains, the table called `name` is found for each chain in turn."""
        sets = {name: (title, chains)}
        if self.options.flag("sepchains"):
            sets = {
                f"{name}_chain{number}": (f"{title}, chain {number}", subset(chains, [place]))
                for place, number in enumerate(self.numbers, 1)
            }
        scalars: dict[str, float] = {"skip": self.skip, "nchains": len(self.numbers)}
        scalars["converged"] = int(not self.verdict)
        tables, texts = {}, [paragraphs("Warning", self.verdict)]
        for key, (heading, own) in sets.items():
            part, (count, length, _) = find(own), own.draws.shape
            figures = [("Number of chains", f"{count:,}")] * (count > 1)
            figures += [("MCMC sample size", f"{count * length:,}"), *part.figures]
            texts.append(layout.titled(heading, figures, len(part.text.partition("\n")[0])))
            texts += [layout.legend(self.meanings)] * (not self.options.flag("nolegend"))
            texts.append(part.text)
            tables[key] = part.table
            scalars |= {"mcmcsize": count * length, **part.scalars}
        cautions = list(dict.fromkeys(cautions))
        remarks = cautions + remarks
        texts[-1] = "\n".join(filter(None, [texts[-1], paragraphs("Note", remarks)]))
        macros = {"names": " ".join(chains.names), "chains": " ".join(map(str, self.numbers))}
        macros |= {f"expr_{n}": text for n, text in enumerate(self.meanings.values(), 1)}
        macros |= {"exprnames": " ".join(self.meanings)} if self.meanings else {}
        text = "\n\n".join(filter(None, texts))
        notes = self.verdict + self.notes + remarks
        cautions = self.verdict + cautions
        return Result(self.command, text, notes, scalars, macros, tables, cautions=cautions)
