"""ROS parameters made from `Settings` classes."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, fields, replace
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from tracker_ros.errors import InputError
from tracker_ros.settings import Settings

Group = TypeVar("Group", bound=Settings)


class Parameters:
    """Declares every field of some `Settings` classes on a node. `parameters[Group]` is that group as it is now."""

    def __init__(
        self,
        node: Node,
        *groups: type[Settings],
        fixed: Collection[str] = (),
        on_change: Callable[[set[str]], None] | None = None,
    ) -> None:
        """Raise InputError if the node was given an unknown name or a bad value.

        fixed: the names that cannot be changed at run time.
        on_change: called with the names that were set at run time, once their values are in place.
        """
        self._fields = {declared.name: declared for group in groups for declared in fields(group)}
        self._groups = {group: group() for group in groups}
        self._on_change = on_change
        given = node._parameter_overrides  # rclpy has no public view of these, and ignores a misspelt one
        for name in given:
            if name not in self._fields and not node.has_parameter(name) and not name.startswith("qos_overrides."):
                closest = difflib.get_close_matches(name, self._fields, 1)
                raise InputError(f"there is no parameter {name!r}" + "".join(f"; did you mean {c}?" for c in closest))
        self._groups = self._with({name: parameter.value for name, parameter in given.items()})
        for name, declared in self._fields.items():
            node.declare_parameter(name, declared.default, _describe(declared, name in fixed))
        node.add_on_set_parameters_callback(self._on_set)

    def __getitem__(self, group: type[Group]) -> Group:
        found = self._groups[group]
        assert isinstance(found, group)
        return found

    def _with(self, values: Mapping[str, Any]) -> dict[type[Settings], Settings]:
        return {
            group: replace(settings, **{f.name: values[f.name] for f in fields(group) if f.name in values})
            for group, settings in self._groups.items()
        }

    def _on_set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        values = {parameter.name: parameter.value for parameter in parameters}
        try:
            self._groups = self._with(values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._on_change:
            self._on_change(set(values))
        return SetParametersResult(successful=True)


def fixed_settings(node: Node, group: type[Group]) -> Group:
    """Declare a group of settings that cannot be changed at run time, and return it."""
    return Parameters(node, group, fixed=[declared.name for declared in fields(group)])[group]


def _describe(declared: Field[Any], read_only: bool) -> ParameterDescriptor:
    kind: type = type(declared.default)
    about = declared.metadata
    # Dynamic typing lets `coast_s:=2` stand for 2.0. The settings check types themselves.
    descriptor = ParameterDescriptor(description=about["help"], read_only=read_only, dynamic_typing=kind is float)
    if about["choices"]:
        descriptor.additional_constraints = f"One of: {', '.join(about['choices'])}"
    if about["low"] is not None and about["high"] is not None:
        ends = {"from_value": kind(about["low"]), "to_value": kind(about["high"])}
        if kind is float:
            descriptor.floating_point_range = [FloatingPointRange(**ends)]
        else:
            descriptor.integer_range = [IntegerRange(**ends)]
    return descriptor
