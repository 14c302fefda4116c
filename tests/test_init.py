import doctest

import pytest

import boostloss as bl


@pytest.mark.parametrize("name", ["BoostedRegressor", "BoostedDistribution"])
def test_lazy_class_doctests(name):
    """pytest looks for these classes in their public module, which imports them on first use."""
    cls = getattr(bl, name)
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {name: cls}, name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
