"""Return a fit even though its save has failed, since an exception would lose it."""

import warnings

from bridge.commands.saving import SaveError
from bridge.commands.session import Session
from bridge.report.result import Result


class SaveWarning(UserWarning):
    """`saving=` has failed. The fit is returned all the same, and `save()` can write it."""


def run_keeping_fit(session: Session, command: str, stacklevel: int = 3) -> Result:
    try:
        return session.run(command)
    except SaveError as error:
        remark = f"{error.cause} The draws are returned, and save() writes them elsewhere."
        warnings.warn(remark, SaveWarning, stacklevel=stacklevel)
        return error.result
