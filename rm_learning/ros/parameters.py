"""ROS parameters, declared and checked from the same models as every other setting."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.run_plan import RunPlan
from rm_learning.experiments.settings import Settings
from rm_learning.labeling.robot_file import load_robot
from rm_learning.methods.registry import find_method
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.graphs import (
    ARGUMENT,
    GRAPHS,
    PEER_TIMEOUT,
    UNDECLARED,
    config_folder,
    find_graph,
)
from rm_learning.schema import Schema, validate

_PACKAGED = 'package://rm_learning/config/'
_ROS_OWN = ('use_sim_time', 'start_type_description_service', 'qos_overrides.')


class GraphSettings(Schema):
    """The parameters that a graph has beyond a run's settings."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    graph: str = Field('simulation', description='Which nodes run: ' + ', '.join(GRAPHS) + '.')
    out: str | None = Field(None, description='The run folder; by default a new one in ./runs.')
    resume: bool = Field(False, description='Carry on with the run in `out`.')
    render: bool = Field(False, description='Open the live view.')
    gif: str | None = Field(None, description='Record the live view to this file.')
    record: bool = Field(False, description='Record a bag in the run folder.')
    detectors: str | None = Field(None, description='The detector file.')
    bag: str | None = Field(None, description='The bag, or folder of bags, to replay.')
    rate: float = Field(0.0, ge=0, description='Bag seconds per second; 0 is as fast as it goes.')
    watchdog: float = Field(
        1.0, ge=0.25, le=60, description='Seconds without a heartbeat after which the robot stops.'
    )
    peer_timeout: float = Field(
        PEER_TIMEOUT,
        ge=2,
        le=86_400,
        description='Seconds to wait for another node before giving up.',
    )
    mock_speed: float = Field(1.0, gt=0, le=200, description="The mock's seconds per second.")
    mock_tour: bool = Field(False, description='The mock robot drives about by itself.')
    mock_stamped: bool = Field(False, description='The mock robot takes TwistStamped.')
    mock_door: bool = Field(False, description="The mock robot's lab has a door.")
    policy: str | None = Field(None, description='The run folder whose policy is deployed.')
    commands: str = Field('-', description='What teaching reads: a file, - or none.')
    mock_failures: float = Field(0.0, ge=0, le=1, description='The share of its goals that abort.')

    def detector_path(self) -> Path:
        if not self.detectors:
            raise InputError('name the detector file, with detectors:=FILE or --detectors FILE')
        inside = self.detectors.removeprefix(_PACKAGED)
        return Path(inside) if inside == self.detectors else config_folder() / inside

    def named(self, settings: Settings) -> Settings:
        """`settings`, with the world that a new folder is named after."""
        live = self.graph != 'simulation'
        return settings.model_copy(update={'world': self.graph}) if live else settings


def read_parameters(node: GraphNode, claim: bool = False) -> tuple[GraphSettings, RunPlan]:
    """Check the node's parameters, and declare each with its resolved value.

    Every node of a graph takes the same ones, so one file keyed with `/**` serves them all.
    """
    overrides = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix('').items()
        if not name.startswith(_ROS_OWN)
    }
    for name in overrides:
        node.undeclare_parameter(name)
    given = _given(node, overrides)
    own = {name: given.pop(name) for name in GraphSettings.model_fields if name in given}
    graph = validate(GraphSettings, own, 'parameter')
    if 'render' not in find_graph(graph.graph).parameters and (graph.render or graph.gif):
        raise InputError(f'the {graph.graph} graph has no view; RViz can show its `regions` topic')
    node.graph_kind, node.peer_timeout = graph.graph, graph.peer_timeout
    if find_graph(graph.graph).learns:
        from rm_learning.experiments.session import plan_run

        if graph.graph in ('robot', 'practice') and 'never' not in given:
            given['never'] = load_robot(graph.detector_path())[1].never
        plan = plan_run(given, graph.out, graph.resume, claim)
        models = [graph, plan.settings, plan.settings.find_method()[1]]
    else:  # No method is imported, so these start soon.
        plan = RunPlan(validate(Settings, given, 'parameter'), None)
        models = [graph, plan.settings]
    for model in models:
        _declare(node, model)
    return graph, plan


def _given(node: GraphNode, overrides: Mapping[str, Any]) -> dict[str, Any]:
    last_wins = sorted(overrides.items(), key=lambda item: item[0].startswith(ARGUMENT))
    given = {name.removeprefix(ARGUMENT): value for name, value in last_wins if value != ''}
    known = {*GraphSettings.model_fields, *Settings.model_fields}
    if find_graph(str(given.get('graph', 'simulation'))).learns:
        known |= {*find_method(str(given.get('method', Settings().method))).options.model_fields}
    for name in sorted(given, key=lambda name: name.startswith(UNDECLARED)):
        short = name.removeprefix(UNDECLARED)
        if short != name:
            value = given.pop(name)
            if short in known:
                given[short] = value
            elif node.get_name() in ('policy', 'monitor'):
                node.get_logger().warning(f'ignoring argument {short!r}; {suggest(short, known)}')
        elif name not in known and not given.get('resume'):
            raise InputError(f'unknown parameter {name!r}; {suggest(name, known)}')
    return given


def _declare(node: GraphNode, model: BaseModel) -> None:
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        if value is None or isinstance(value, str | int | float):
            shown = '' if value is None else value
            node.declare_parameter(name, shown, _descriptor(field, value), ignore_override=True)


def _descriptor(field: FieldInfo, value: object) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description or '', read_only=True)
    low, high = (_bound(field.metadata, names) for names in (('ge', 'gt'), ('le', 'lt')))
    if low is not None and type(value) is int:
        top = (1 << 62) if high is None else int(high)
        descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=top)]
    elif low is not None and type(value) is float:
        ends = {'from_value': float(low), 'to_value': 1e300 if high is None else float(high)}
        descriptor.floating_point_range = [FloatingPointRange(**ends)]
    return descriptor


def _bound(constraints: Iterable[object], names: tuple[str, str]) -> float | None:
    return next(
        (getattr(c, name) for c in constraints for name in names if hasattr(c, name)), None
    )
