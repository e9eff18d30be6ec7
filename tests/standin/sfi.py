"""The little of Stata's Python interface that the shim may use."""

import threading
from types import SimpleNamespace


def interface(stata):
    owner = threading.current_thread()

    def checked(function):
        def call(*arguments):
            assert threading.current_thread() is owner
            assert all(type(argument) is str for argument in arguments)
            return function(*arguments)

        return call

    macro = SimpleNamespace(
        getGlobal=checked(lambda name: stata.globals[name]),
        getLocal=checked(lambda name: stata.frame.locals[name]),
        setLocal=checked(lambda name, text: stata.frame.locals.update({name: text})),
    )
    return SimpleNamespace(Macro=macro)
