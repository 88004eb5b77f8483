"""LRM learns to remember the sign."""

from launch import LaunchDescription

from rm_learning.ros.launching import simulation


def generate_launch_description() -> LaunchDescription:
    return simulation('lrm_symbol')
