"""Find the framework call that is running, since none passes its booster to an objective.

Only the ``private_api`` modules use this, for the public objectives and metrics.
"""

import sys
from traceback import walk_stack
from typing import Any


def find_caller_instance[Caller](cls: type[Caller], *method_names: str) -> Caller | None:
    """Return the innermost instance of ``cls`` that is running one of these methods."""
    for frame, _ in walk_stack(sys._getframe(1)):
        if frame.f_code.co_name in method_names:
            first_argument = frame.f_code.co_varnames[0] if frame.f_code.co_argcount else ""
            instance = frame.f_locals.get(first_argument)
            if isinstance(instance, cls):
                return instance
    return None


def get_caller_locals(package: str, *function_names: str) -> dict[str, Any]:
    """Return the local variables of the innermost such function of ``package``, if one runs."""
    for frame, _ in walk_stack(sys._getframe(1)):
        is_in_package = frame.f_globals.get("__name__", "").startswith(f"{package}.")
        if is_in_package and frame.f_code.co_name in function_names:
            return dict(frame.f_locals)
    return {}
