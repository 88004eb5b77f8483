"""JIRP in the office. `world:=office-2` and the like choose another task."""

from launch import LaunchDescription

from rm_learning.ros.launching import simulation


def generate_launch_description() -> LaunchDescription:
    return simulation('jirp_office')
