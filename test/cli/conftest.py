import pytest

from tracker_ros.cli import main


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its status, standard output and standard error."""

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(cli):
    """Run a command that must fail with one line and no result, and return that line."""

    def run(*words):
        status, out, error = cli(*words)
        assert status != 0
        assert (out, len(error.splitlines())) == ("", 1), error
        return error

    return run
