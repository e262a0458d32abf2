import pytest


@pytest.fixture
def masker():
    """Airflow's real masker, emptied for the test."""
    try:
        from airflow.sdk._shared.secrets_masker import _secrets_masker
    except ImportError:
        from airflow.utils.log.secrets_masker import _secrets_masker

    masker = _secrets_masker()
    earlier = masker.patterns, masker.replacer
    masker.patterns = set()
    yield masker
    masker.patterns, masker.replacer = earlier
