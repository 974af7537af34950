import pytest


def require_transformers():
    """Return transformers, or skip the test or module if SAM 2.1 cannot run here."""
    transformers = pytest.importorskip("transformers", reason="needs the sam2 extra")
    if not transformers.is_torch_available():
        pytest.skip("needs a transformers that accepts this torch", allow_module_level=True)
    return transformers
