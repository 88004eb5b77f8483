"""Run a stored policy on request. Nothing moves until actuator/enable is called."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('deploy', 'deploy')
