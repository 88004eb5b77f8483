"""`python -m rm_sim.robot [--ros-args ...]` runs the mock robot."""

from typing import TYPE_CHECKING

from rm_learning.ros import running

if TYPE_CHECKING:
    from rm_sim.robot.node import MockRobotNode


def _make() -> 'MockRobotNode':
    from rm_sim.robot.node import MockRobotNode

    return MockRobotNode()


def main() -> None:
    running.main(_make)


if __name__ == '__main__':
    main()
