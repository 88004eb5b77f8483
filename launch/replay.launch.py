"""Play a bag through the labeler and inference nodes."""

from launch import LaunchDescription

from rm_learning.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe('replay', 'replay')
