import pytest

from tests.cluster.lab import CAN_BUILD, Lab, RayLab
from tests.cluster.workloads import serving


@pytest.fixture(scope="module")
def lab():
    """Three nodes and a laptop. `urls` are the models, on the head."""
    if not CAN_BUILD:
        pytest.skip("needs root, iproute2 and util-linux")
    with RayLab() as lab, serving(lab.head) as lab.urls:
        yield lab


@pytest.fixture
def bare_lab():
    if not CAN_BUILD:
        pytest.skip("needs root, iproute2 and util-linux")
    with Lab() as lab:
        yield lab
