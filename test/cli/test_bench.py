import json

import pytest

from tracker_ros.cli import bench
from tracker_ros.trackers import AUTO
from tracker_ros.weights.files import load_weights, save_weights

QUICK = ("bench", "--frames", 3, "--resolution", "480x360")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_json_has_a_checked_row_per_workload(cli, device):
    status, out, _ = cli(*QUICK, "--json", "--encoding", "nv12", "jpeg", "--device", device)
    rows = json.loads(out)
    assert (status, [(row["tracker"], row["encoding"]) for row in rows]) == (0, [(AUTO, "nv12"), (AUTO, "jpeg")])
    for row in rows:
        assert 0 < row["median_ms"] <= row["p99_ms"] <= row["max_ms"]
        assert row["plain_median_ms"] > row["eager_median_ms"] > 0
        assert row["eager_iou"] > 0.9
        assert (row["frames"], row["tracking"], row["seeded_weights"]) == (3, 1, False)
        assert device in row["description"]


def test_the_search_for_a_target_that_is_gone_can_be_timed(cli):
    status, out, _ = cli(*QUICK, "--json", "--scene", "searching", "--no-eager", "--search-budget-ms", 0)
    (row,) = json.loads(out)
    assert (status, row["scene"], row["tracking"], row["plain_median_ms"]) == (0, "searching", 0, None)


def test_auto_is_named_after_the_weight_file(cli, tmp_path):
    save_weights(load_weights("kestrel"), weights := tmp_path / "mine.safetensors")
    status, out, _ = cli(
        *QUICK, "--json", "--weights", weights, "--precision", "exact", "--frames", 1, "--seconds", 0, "--no-eager"
    )
    (row,) = json.loads(out)
    assert (status, row["tracker"], row["description"].split()[0]) == (0, "kestrel", "kestrel")


def test_disagreement_with_eager_fails_after_the_table(cli, monkeypatch):
    monkeypatch.setattr(bench, "LEAST_AGREEMENT", 1.1)
    status, out, error = cli(*QUICK)
    assert status == 1
    assert "480x360" in out
    assert "disagrees with eager float32" in error


def test_a_tracker_without_weights_is_timed_on_seeded_ones_and_says_so(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TRACKER_ROS_CACHE", str(tmp_path))
    status, out, error = cli(*QUICK, "--tracker", "hift", "--precision", "exact", "--frames", 1)
    assert status == 0
    assert "seeded" in error
    assert "seeded weights" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [("--resolution 641x480", "even sides"), ("--targets 99", "--max-targets"), ("--encoding h264", "invalid choice")],
)
def test_bad_input_gives_one_line(refusal, words, message):
    assert message in refusal("bench", *words.split())
