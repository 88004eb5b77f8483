"""Show a robot its job, a skill at a time. Nothing moves until it is enabled."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('teach', 'teach')
