"""`python -m rm_sim.robot.tour BAG` writes a bag of the mock robot driving about at random."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rm_learning.errors import InputError
from rm_learning.imports import require_extra
from rm_learning.labeling.fields import type_name
from rm_learning.labeling.recording import BagWriter
from rm_sim.robot.body import Body

_STRIDE = 0.5


def write_tour(
    bag: Annotated[Path, typer.Argument(help='The folder to make.')],
    minutes: Annotated[float, typer.Option(min=0, max=1440, help='How long the tour is.')] = 45,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write a bag of the mock robot driving about at random."""
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, the mock robot')
    from rclpy.serialization import serialize_message

    from rm_sim.robot.sensors import Sensors, stamp_of

    body = Body(seed)
    sensors = Sensors(body, seed)
    with BagWriter(bag) as writer:
        while body.time < 60 * minutes:
            if not body.errand:
                body.roam()
            body.advance(_STRIDE)
            for topic, message in sensors.read(body.time, stamp_of(body.time)):
                data, time = serialize_message(message), round(body.time * 1e9)
                writer.write(f'/{topic}', type_name(message), data, time)


if __name__ == '__main__':
    try:
        typer.run(write_tour)
    except InputError as error:
        sys.exit(f'error: {error}')
