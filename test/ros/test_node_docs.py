"""docs/node.md says what a running node says of itself."""

import re

from rcl_interfaces.srv import DescribeParameters, ListParameters

from test.ros.harness import ROOT
from test.ros.rig import DEFAULTS
from tracker_ros.ros.common.messages import values_of

PAGE = (ROOT / "docs/node.md").read_text()
OF_EVERY_NODE = re.compile(r"/rosout|/parameter_events|/one/tracker_node/|use_sim_time|start_type_description_service")


def rows(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("| `")]


def parameter_row(descriptor):
    default = DEFAULTS[descriptor.name]
    shown = (
        str(default).lower() if isinstance(default, bool) else default or '""' if isinstance(default, str) else default
    )
    ranges = [
        f"{r.from_value:g} to {r.to_value:g}" for r in (*descriptor.floating_point_range, *descriptor.integer_range)
    ]
    allowed = "".join(ranges) or descriptor.additional_constraints.removeprefix("One of: ")
    changeable = "no" if descriptor.read_only else "yes"
    return f"| `{descriptor.name}` | `{shown}` | {allowed} | {changeable} | {descriptor.description} |"


def test_topics_and_services(rig):
    node = rig.probe.node
    for heading, ask in [
        ("Subscribed topics", node.get_subscriber_names_and_types_by_node),
        ("Published topics", node.get_publisher_names_and_types_by_node),
        ("Services", node.get_service_names_and_types_by_node),
    ]:
        real = {
            (name.removeprefix("/one/"), re.sub("/(msg|srv)", "", kind))
            for name, (kind,) in ask("tracker_node", "/one")
            if not OF_EVERY_NODE.match(name)
        }
        assert {tuple(re.findall("`(.*?)`", row)[:2]) for row in rows(heading)} == real


def test_parameters(rig):
    names = rig.probe.call(ListParameters, "tracker_node/list_parameters").result.names
    request = DescribeParameters.Request(names=[name for name in names if not OF_EVERY_NODE.match(name)])
    descriptors = rig.probe.call(DescribeParameters, "tracker_node/describe_parameters", request).descriptors
    real = [parameter_row(descriptor) for descriptor in descriptors]
    assert sorted(rows("Parameters")) == sorted(real), "the table should read:\n" + "\n".join(real)


def test_status_and_diagnostic_values(rig):
    def named(heading):
        return {name for row in rows(heading) for name in re.findall("`(.*?)`", row.split("|")[1])}

    rig.start()
    values = {key for entry in rig.statuses[-1].status for key in values_of(entry)}
    assert named("Status") == values | {"idle", "tracking", "coasting", "lost"}
    assert named("Diagnostics") == {key for part in rig.diagnostics().values() for key in part} - {"message", "level"}


def test_the_list_of_needs_is_whole_and_names_tests_that_exist():
    page = (ROOT / "docs/requirements.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "test").rglob("test_*.py"))
    assert re.findall(r"^\| (\d+) ", page, re.MULTILINE) == [str(number) for number in range(1, 28)]
    assert [name for name in re.findall(r"`(test_\w+)`", page) if f"def {name}(" not in sources] == []
