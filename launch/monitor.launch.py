"""Run a machine beside a robot, and command nothing."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('monitor', 'monitor')
