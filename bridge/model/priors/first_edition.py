"""The default priors that only runs stored under the first edition of the rules still have."""

from bridge.model.parameters import Use
from bridge.model.rough import to_power_of_ten

_LARGE_VARIANCE = 100.0


def unit_of_variance(use: Use, outcome_variance: float, residual_variance: float) -> float:
    """Return what multiplied the scale of some effects' inverse gamma or inverse Wishart."""
    spread = float(use.values.value.var()) or 1
    if 0 < outcome_variance / spread < 1:
        return to_power_of_ten(outcome_variance / spread, 1)
    ratio = residual_variance / spread
    return to_power_of_ten(ratio, -1) if ratio >= _LARGE_VARIANCE else 1.0
