import pytest


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return request.param
