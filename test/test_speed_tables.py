from benchmarks.speed.tables import markdown


def verdicts(device="cpu", **ways):
    rows = [{"tracker": "t", "case": "1080p", "way": way, **figures} for way, figures in ways.items()]
    about = {"command": "c", "hardware": "h", "software": "s", "device": device, "help_s": 0.1, "missing": []}
    lines = markdown(about | {"rows": rows}).split("\n\n")[2].splitlines()[2:]
    return [line.split("|")[-2].strip(" *") for line in lines]


def test_targets_are_judged_in_ros():
    ros = {"median_ms": 10, "p99_ms": 21, "whole_median_ms": 12, "transport_ms": 2, "ready_s": 2}
    ways = {"ros": ros, "debug": ros | {"whole_median_ms": 14}, "plain": {"median_ms": 30}, "track": {"share": 0.95}}
    assert verdicts(**ways) == ["yes", "no", "no", "yes", "yes", "yes"]
    assert verdicts("cuda", **ways)[0] == "no"


def test_what_was_not_measured_is_not_judged():
    assert verdicts(python={"median_ms": 10, "p99_ms": 12, "plain_median_ms": 20}) == ["no", "yes", "", "", "yes", ""]
