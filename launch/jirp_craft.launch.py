"""JIRP in the craft world. `world:=craft-bow` and the like choose another task."""

from launch import LaunchDescription

from rm_learning.ros.launching import simulation


def generate_launch_description() -> LaunchDescription:
    return simulation('jirp_craft')
