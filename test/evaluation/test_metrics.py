from dataclasses import replace
from math import inf, isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from test.evaluation.scripted import HERE, run_of
from tracker_ros.evaluation import metrics
from tracker_ros.evaluation.metrics import score

PERFECT_AUC = 20 / 21  # no IoU is above the last threshold, 1


def test_coasting_boxes_count_lost_frames_score_zero_and_absent_ones_are_left_out():
    figures = score([run_of("xxxx..", "Tc.W..")])
    assert figures["auc"] == pytest.approx(PERFECT_AUC / 2)
    assert figures["precision"] == figures["normalised_precision"] == 0.5
    assert figures["ao"] == figures["sr50"] == pytest.approx(1 / 3)


def test_normalised_precision_measures_in_target_sizes():
    boxes = np.array([HERE, (13, 10, 20, 20), (15, 10, 20, 20), (31, 10, 20, 20)], float)
    figures = score([replace(run_of("xxxx", "TTTT"), boxes=boxes)])
    assert (figures["normalised_precision"], figures["precision"]) == (0.5, 0.75)


def test_a_doubtful_label_counts_neither_for_the_tracker_nor_against_it():
    run = run_of("xx...x", "TTTW.T")
    figures = score([replace(run, clip=replace(run.clip, doubtful=frozenset({2, 3, 4})))])
    assert (figures["auc"], figures["wrong"]) == (pytest.approx(PERFECT_AUC), 0)


def test_wrong_counts_tracking_frames_off_the_target_or_without_one():
    assert score([run_of("xxxxx..x", "TTWcTTc.")])["wrong"] == 0.5


def test_long_term_figures_are_taken_at_the_best_threshold():
    figures = score([run_of("xxxxx..", "TTTTWTT", [1, 0.9, 0.8, 0.7, 0.2, 0.75, 0.1])])
    # From 0.7 up there are four boxes, three of them right, of four frames with a target.
    assert [figures[name] for name in ("long_term_precision", "long_term_recall", "f_score")] == [0.75] * 3


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 10)), max_size=20))
def test_roc_area_is_the_chance_that_a_present_frame_outscores_an_absent_one(frames):
    truth = "x" + "".join("x" if present else "." for present, _ in frames)
    area = score([run_of(truth, "T" * len(truth), [1, *(level / 10 for _, level in frames)])])["roc_area"]
    pairs = [(a > b) + (a == b) / 2 for present, a in frames if present for other, b in frames if not other]
    assert area == pytest.approx(np.mean(pairs)) if pairs else isnan(area)


@pytest.mark.parametrize(
    ("answers", "release_s", "regain_s"),
    [
        ("T.....TTTTTTTTTTTT", 0, 0),
        ("TTTTc.ccWTTTTTTTTT", 0.3, 0.3),
        ("T...W............T", 0.4, 1.1),
        ("TWWWWWWWWWWWWWWWWW", inf, inf),
    ],
)
def test_the_waits_to_release_and_to_regain(answers, release_s, regain_s):
    figures = score([run_of("x.....xxxxxxxxxxxx", answers)])
    assert (figures["release_median_s"], figures["released_in_time"]) == (release_s, release_s <= 0.3)
    assert (figures["regain_median_s"], figures["regained_in_time"]) == (regain_s, regain_s <= 1)


def test_a_glimpse_is_no_failure_to_regain():
    assert isnan(score([run_of("x.xx.", "T....")])["regained_in_time"])


def test_a_clip_weighs_the_same_however_often_it_is_played():
    runs = [run_of("xx", "TT", name="a")] * 3 + [run_of("xxxx", "TWWW", name="b")]
    assert score(runs)["precision"] == pytest.approx((1 + 0.25) / 2)


def test_the_interval_is_as_wide_as_theory_says():
    tallies = [metrics.tally(run_of("xx", "TT" if number % 2 else "TW")) for number in range(50)]
    low, high = metrics.intervals(tallies)["sr50"]
    margin = 1.96 * 0.5 / 50**0.5
    assert (low, high) == pytest.approx((0.5 - margin, 0.5 + margin), abs=0.025)
    assert all(map(isnan, metrics.intervals(tallies)["roc_area"]))
