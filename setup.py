"""One ament_python package that pip also installs. colcon reads its metadata from here."""

from glob import glob

from setuptools import find_packages, setup

ROS_MESSAGES = ['action', 'diagnostic', 'geometry', 'nav', 'sensor', 'std', 'visualization']
NODES = ['simulator', 'labeler', 'inference', 'policy']
NODES += ['detector', 'player', 'monitor', 'robot_labeler', 'robot_policy', 'actuator']

setup(
    name='rm_learning',
    version='0.1.0',
    description='Learn reward machines and policies from labelled events (JIRP and LRM)',
    maintainer='The rm_learning maintainers',
    maintainer_email='maintainers@example.org',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=find_packages(include=['rm_learning*']) + find_packages('sim'),
    package_dir={'rm_sim': 'sim/rm_sim'},
    package_data={'rm_learning': ['py.typed'], 'rm_sim': ['py.typed', 'data/*', 'data/*/*']},
    data_files=[
        ('share/ament_index/resource_index/packages', ['resource/rm_learning']),
        ('share/rm_learning', ['package.xml']),
        ('share/rm_learning/launch', glob('launch/*.launch.py')),
        ('share/rm_learning/config', glob('config/*.yaml')),
        ('share/rm_learning/config/detectors', glob('config/detectors/*.yaml')),
    ],
    install_requires=[
        'filelock>=3.12',
        'gymnasium>=1.0',
        'matplotlib>=3.6',
        'numba>=0.59',
        'numpy>=1.26',
        'pillow>=9',
        'pydantic>=2.5',
        'pygame-ce>=2.4',
        'pygraphviz>=2',
        'python-sat>=1.8.dev0',
        'rich>=13',
        'rosbags>=0.11.9,<0.12',
        'ruamel.yaml>=0.18',
        'typer>=0.16',
    ],
    extras_require={
        'ros': [
            'ros-rclpy[fastrtps]',
            'ros-std-srvs',
            *(f'ros-{name}-msgs' for name in ROS_MESSAGES),
        ],
        'deep': ['torch>=2.4', 'sb3-contrib>=2.4'],
        'cluster': ['distributed>=2024.1'],
        'dev': [
            'hypothesis',
            'minigrid',
            'mypy',
            'psutil',
            'pytest>=8.4,<9',
            'pytest-cov',
            'pytest-xdist',
            'ruff',
        ],
    },
    entry_points={
        'console_scripts': [
            'rm-learning = rm_learning.cli:main',
            'mock_robot_node = rm_sim.robot.__main__:main',
            *(f'{name}_node = rm_learning.ros.running:{name}' for name in NODES),
        ]
    },
)
