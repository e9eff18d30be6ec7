"""The header of several chains shows the R-hat by which they were judged."""

import re

import bridge


def test_the_header_shows_the_rhat_of_the_verdict_and_rc_is_stored(frame):
    session = bridge.Session(frame)
    for options in ("", "over(b)"):
        result = session.run(f"bayes, rseed(1) nchains(3) mcmcsize(300) {options}: regress y x")
        rhat = result.tables["summary"].rhat.max()
        shown = re.search(r"Max R-hat += +(\S+)", result.text)[1]
        assert abs(float(shown) - rhat) < 1e-4 and result.scalars["rhat_max"] == rhat
        assert result.scalars["Rc_max"] == session.run("bayesstats grubin").scalars["Rc_max"]
    del session.state.estimates.scalars["rhat_max"]
    assert session.run("bayes").scalars["rhat_max"] == rhat
