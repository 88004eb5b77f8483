"""LRM learns to remember where the keys are."""

from launch import LaunchDescription

from rm_learning.ros.launching import simulation


def generate_launch_description() -> LaunchDescription:
    return simulation('lrm_keys')
