"""Encounter histories: which kind of study they show, and what each says about each interval."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bridge import limits
from bridge.analyses.mark.inp import Where
from bridge.arrays import Bools, Floats, Ints
from bridge.errors import BridgeError

CJS, KNOWN_FATE = "cjs", "knownfate"
MOST_OCCASIONS = 400
_ENOUGH_TO_TELL = 7
_MAY_BE_PAIRS = (
    "These histories could be live-dead pairs (LDLD...), though they are too few to tell. "
    "They are fitted as live captures, which is wrong for pairs."
)
_OTHER_SYMBOLS = {
    "[A-Za-z]": "has letters for states. Multistate data are not supported.",
    "[2-9]": "has digits above 1, as do multistate occupancy data and the counts of young with "
    "marked adults. Such data are not supported.",
    "[^01.]": "may hold only 0, 1 and dots.",
}


@dataclass(frozen=True)
class Histories:
    """Arrays are [history, interval]. Interval t ends with occasion t + 1."""

    survived: Bools
    ended: Bools
    """Whether the animal was seen at the end of the interval, or for known fates died in it."""
    skipped: Bools
    """Whether nobody looked for it then, although it had been marked."""
    last: Ints
    """The interval that starts with its last capture."""
    keys: Floats
    """The same for equal histories of one kind, whatever data they come from."""
    notes: tuple[str, ...] = ()

    @property
    def intervals(self) -> int:
        return int(self.survived.shape[1])


def _refuse(words: Sequence[str], where: Where, faulty: Bools, fault: str) -> None:
    for place in np.flatnonzero(faulty)[:1]:
        raise BridgeError(f"{where(place)}: history {words[place][:70]} {fault}")


def refuse_other_symbols(words: Sequence[str], where: Where) -> None:
    text = "".join(words)
    for pattern, fault in _OTHER_SYMBOLS.items():
        if re.search(pattern, text):
            _refuse(words, where, np.array([bool(re.search(pattern, x)) for x in words]), fault)


def parse_histories(
    words: Sequence[str], animals: Floats, kind: str, where: Where, is_forced: bool
) -> Histories:
    """`words` are distinct, with so many `animals` each. Other types of data are refused."""
    refuse_other_symbols(words, where)
    refuse, sizes = partial(_refuse, words, where), np.array(list(map(len, words)))
    limits.refuse_past(MOST_OCCASIONS, sizes.max() // (1 + (kind == KNOWN_FATE)), "occasions")
    size = int(np.bincount(sizes).argmax())
    for odd in sizes[sizes != size][:1]:
        refuse(sizes == odd, f"has a length of {odd}, where others have {size}.")
    refuse(np.array([size < 2]), "is too short: survival needs two occasions or more.")
    letters = np.frombuffer("".join(words).encode(), np.uint8).reshape(len(words), size)
    ones, dots = letters == ord("1"), letters == ord(".")
    keys = np.array([zlib.crc32(f"{kind}{word}".encode()) for word in words], float)
    if kind == KNOWN_FATE:
        refuse(dots.any(axis=1), "has a dot. Known fates are 10, 11, and 00 if not followed.")
        return _known_fates(ones, keys, refuse)
    refuse(~ones.any(axis=1), "has no capture, which cannot be in a study of marked animals.")
    signs = 0 if is_forced else _count_signs_of_pairs(ones, dots, animals)
    if signs >= _ENOUGH_TO_TELL:
        raise BridgeError(
            f"{where(0)}: these are live-dead pairs (LDLD...), since no animal is marked on an "
            "even occasion or seen again after one. cjs does not support them; for known fates "
            "use knownfate. If they are live captures after all, add force."
        )
    first, last = ones.argmax(axis=1), size - 1 - ones[:, ::-1].argmax(axis=1)
    is_marked = np.arange(size - 1) >= first[:, None]
    survived = is_marked & (np.arange(size - 1) < last[:, None])
    seen, skipped = ones[:, 1:] & is_marked, dots[:, 1:] & is_marked
    return Histories(survived, seen, skipped, last, keys, (_MAY_BE_PAIRS,) if signs else ())


def _after_death(ones: Bools) -> Bools:
    """Whether each history, read in pairs, has an encounter after a death."""
    dead = ones[:, 1::2]
    return np.asarray(((dead.cumsum(axis=1) - dead > 0) & (ones[:, ::2] | dead)).any(axis=1))


def _count_signs_of_pairs(ones: Bools, dots: Bools, animals: Floats) -> float:
    """Return how many coincidences live captures would need to look like pairs; 0 if they do not.

    Among live captures, a recapture that is not the last falls on an odd occasion about half the
    time, and so does a marking after the first occasion. Each is one coincidence. Two releases may
    have been planned so, and then the second counts once.
    """
    first = ones.argmax(axis=1)
    if ones.shape[1] % 2 or (first % 2).any() or _after_death(ones).any():
        return 0
    if not ones[:, 1::2].any() or (dots[:, 1::2] & ~dots[:, ::2]).any():
        return 0
    recaptures = animals @ np.maximum(ones.sum(axis=1) - 2, 0)
    releases = len(np.unique(first))
    markings = animals[first > first.min()].sum() if releases > 2 else releases - 1
    return float(recaptures + markings)


def _known_fates(ones: Bools, keys: Floats, refuse: Callable[[Bools, str], None]) -> Histories:
    hint = "For live captures use cjs."
    refuse(np.array([ones.shape[1] % 2]), f"is not in pairs, as known fates are. {hint}")
    refuse(_after_death(ones), f"goes on after a death, which known fates cannot. {hint}")
    followed, died = ones[:, ::2], ones[:, 1::2]
    refuse(
        np.asarray((died & ~followed).any(axis=1)),
        "has the pair 01, a dead recovery. Known fates are 10, 11 and 00: recoveries, and joint "
        "live and dead encounters, are not supported.",
    )
    last = np.full(len(ones), died.shape[1])
    return Histories(followed & ~died, died, np.zeros_like(died), last, keys)
