"""A Griffe extension that gives the API reference runtime signatures and Markdown docstrings."""

import inspect
import re

import griffe

import boostloss as bl


class RuntimeSignatureExtension(griffe.Extension):
    def on_package(self, *, pkg, **_):
        # Metrics and losses get their signatures at import time, so static analysis misses them.
        for name in bl.metrics.__all__:
            if inspect.isfunction(function := getattr(bl.metrics, name)):
                pkg["metrics"][name].final_target.parameters = _get_parameters(function)
        for name in bl.__all__:
            loss = getattr(bl, name)
            if inspect.isclass(loss) and issubclass(loss, bl.Loss):
                init = griffe.Function("__init__", parameters=_get_parameters(loss))
                pkg[name].final_target.set_member("__init__", init)

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = _to_markdown(obj.docstring.value)


def _get_parameters(function):
    return griffe.Parameters(
        *(
            griffe.Parameter(
                name,
                kind=griffe.ParameterKind(parameter.kind.description),
                default=None if parameter.default is parameter.empty else repr(parameter.default),
            )
            for name, parameter in inspect.signature(function).parameters.items()
        )
    )


def _to_markdown(text):
    """Convert Sphinx roles to code, return types to plain text, and a final doctest to Examples."""
    text = re.sub(r":(?:func|class|meth|attr):(?=`)", "", text)
    text = re.sub(r"(?<=Returns\n-------\n).*", lambda type_: type_[0].replace("`", ""), text)
    return text.replace("\n\n>>> ", "\n\nExamples\n--------\n>>> ", "Examples\n---" not in text)
