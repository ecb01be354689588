"""The Python package, for tests in files that must also load in a build that has none."""

import pytest


def package():
    return pytest.importorskip("weftnn", reason="this build has no Python package")


def open_model(path):
    """A function from a model's inputs, by name, to the list of its outputs."""
    model = package().load(path)
    return lambda feed: list(model.run(feed).values())
