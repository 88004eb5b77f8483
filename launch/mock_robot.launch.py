"""The mock robot alone, in the namespace /mock_robot, to practise on."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('mock_robot', 'mock_robot')
