"""bayesbart, from Python."""


def bayesbart() -> None:
    raise NotImplementedError
