"""Tests beside the real Koordinator. They run on demand: see docs/koordinator-compared.md."""

import pytest

from labkit.koordinator import OPTIONS, find_release


@pytest.fixture(scope="session")
def release(pytestconfig, sanitizer_reports):
    return find_release(pytestconfig.option) or pytest.fail(f"needs {' and '.join(OPTIONS)}", pytrace=False)
