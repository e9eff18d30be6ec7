"""bayesmark, from Python."""


def bayesmark() -> None:
    raise NotImplementedError
