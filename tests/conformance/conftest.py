import matplotlib.pyplot as plt
import pytest

from .methods import METHODS


@pytest.fixture(params=METHODS)
def method(request):
    yield METHODS[request.param]
    plt.close("all")
