"""JIRP learns the traffic rules and an optimal policy."""

from launch import LaunchDescription

from rm_learning.ros.launching import simulation


def generate_launch_description() -> LaunchDescription:
    return simulation('jirp_vehicle')
