"""bayesfactor, from Python."""


def bayesfactor() -> None:
    raise NotImplementedError
