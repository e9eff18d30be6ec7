"""The horseshoe (Carvalho, Polson and Scott 2010), and its regularised form (Piironen and Vehtari
2017). Each coefficient is normal given a local scale, which is a parameter of its own.
"""

from bridge.graph.nodes import constant
from bridge.graph.ops import square
from bridge.model.distributions import HALF_CAUCHY, INVERSE_GAMMA, NORMAL
from bridge.model.domains import POSITIVE
from bridge.model.naming import HORSESHOES, local_scale, slab_variance
from bridge.model.priors import Joint, Prior, axis_for, independent, values_of
from bridge.model.priors.request import JOINT_PRIORS, Request
from bridge.syntax.model import parse_density

LOCAL = "a part of the horseshoe"


def _horseshoe(request: Request) -> list[Prior]:
    parameters, subjects = request.parameters, request.subjects
    tau, scales = request.number("the global scale", POSITIVE), list(map(local_scale, subjects))
    variance = square(tau * values_of(parameters, scales, axis_for(len(scales))))
    unit, written = [constant(0), constant(1)], parse_density("halfcauchy(0,1)", "prior")
    found = [independent(written, scales, HALF_CAUCHY, unit, parameters, origin=LOCAL)]
    if request.left or request.written.name == "rhorseshoe":
        texts = request.left.copy()
        scale, df = (request.number(f"the slab's {x}", POSITIVE) for x in ("scale", "df"))
        written = parse_density(f"igamma({texts[1]}/2,{texts[1]}*{texts[0]}^2/2)", "prior")
        slab, given = slab_variance(subjects[0]), [df / 2, df * square(scale) / 2]
        found.append(independent(written, [slab], INVERSE_GAMMA, given, parameters, origin=LOCAL))
        variance = 1 / (1 / variance + 1 / parameters.scalar(slab))
    request.prior(constant(0), [tau], Joint(None))
    return [
        independent(request.written, subjects, NORMAL, [constant(0), variance], parameters),
        *found,
    ]


JOINT_PRIORS |= dict.fromkeys(HORSESHOES, _horseshoe)
