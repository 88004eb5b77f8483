"""JIRP learns to pick up, deliver and dock on the mock robot."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('jirp_robot', 'practice')
