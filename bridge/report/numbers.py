"""Numbers as Stata displays them."""

import math


def general(value: float, width: int = 9) -> str:
    """Stata's %w.0g: as many digits as fit beside a sign, with no zeros at either end."""
    if not math.isfinite(value):
        return "."
    size, sign, room = abs(value), "-" if value < 0 else "", width - 1
    if size == 0:
        return "0"
    if size >= 1e-5:
        for decimals in range(room - 1, -1, -1):
            text = f"{size:#.{decimals}f}".lstrip("0")
            if len(text) <= room:
                return sign + text.rstrip("0").rstrip(".")
    return f"{value:.{max(1, width - 7)}e}"


def significant(value: float) -> str:
    return f"{value:.4g}".removeprefix("0") or "0" if math.isfinite(value) else "."
