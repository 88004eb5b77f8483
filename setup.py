"""One ament_python package that pip also installs. colcon reads its metadata from here."""

from glob import glob

from setuptools import find_packages, setup

ROS_MESSAGES = ['action', 'diagnostic', 'geometry', 'nav', 'sensor', 'std', 'visualization']
ROS = ['rclpy[fastrtps]', 'builtin-interfaces', 'rcl-interfaces', 'std-srvs']
ROS += [f'{name}-msgs' for name in (*ROS_MESSAGES, 'rosgraph', 'unique-identifier')]
UBUNTU_22 = 'python_version < "3.11" and sys_platform == "linux"'
BT_WHEELS = 'platform_machine == "x86_64" and sys_platform == "linux" and python_version < "3.14"'
NODES = ['simulator', 'labeler', 'inference', 'policy']
NODES += ['detector', 'player', 'monitor', 'robot_labeler', 'robot_policy', 'actuator']
NODES += ['teacher', 'deployer']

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
    package_data={
        'rm_learning': ['py.typed', 'ros/*.xml', 'view/web/static/*.*', 'view/web/static/*/*'],
        'rm_sim': ['py.typed', 'data/*', 'data/*/*'],
    },
    data_files=[
        ('share/ament_index/resource_index/packages', ['resource/rm_learning']),
        ('share/rm_learning', ['package.xml']),
        ('share/rm_learning/launch', glob('launch/*.launch.py')),
        ('share/rm_learning/config', glob('config/*.yaml')),
        ('share/rm_learning/config/detectors', glob('config/detectors/*.yaml')),
    ],
    # Each floor is a release that .ci/run installs and tries.
    install_requires=[
        'aiohttp>=3.9.4',
        'backports.zstd>=1.0; python_version < "3.14"',
        'coverage>=7.6.1',  # numba fails to import beside an older one, such as Ubuntu's.
        'filelock>=3.12',
        'gymnasium>=1.0',
        'loky>=3.5.6',
        'lz4>=3.1.3',
        'matplotlib>=3.7',
        'numba>=0.59,<0.69',  # compiled.py uses its private _nrt option, for much faster calls.
        'numpy>=1.26',
        f'numpy<2; {UBUNTU_22}',  # Its compiled packages, and Humble's, are built for numpy 1.
        'openpyxl>=3.0.9',
        'pillow>=9.1',
        'pydantic>=2.5',
        'pygame-ce>=2.4',
        'pygraphviz>=2.0',
        'python-dateutil>=2.8.1',
        'python-sat>=1.8.dev16',
        'rich>=13.0',
        'rosbags>=0.11.9,<0.12',  # Its decoders of single types are not a stable API.
        'ruamel.yaml>=0.18.5',
        f'scipy>=1.11.4; {UBUNTU_22}',  # numba imports its scipy, which objects to numpy 1.26.
        'typer>=0.16',
    ],
    extras_require={
        'ros': [f'ros-{name}' for name in ROS],
        'ros-jazzy': [f'ros-jazzy-{name}' for name in ROS],
        'deep': ['torch>=2.4', 'sb3-contrib>=2.4', 'stable-baselines3>=2.4'],
        'cluster': ['distributed>=2024.1'],
        'tensorboard': ['tensorboardX>=2.6.2'],
        'trees': ['py_trees>=2.2'],
        'dev': [
            f'behaviortreepy; {BT_WHEELS}',
            'hypothesis',
            'minigrid',
            'mypy>=2.5',
            'packaging',
            'playwright',
            'pre-commit',
            'psutil',
            'py_trees',
            'pytest>=8.4,<9',
            'pytest-cov>=7.0',
            'pytest-xdist',
            'ruff',
            'tensorboardX',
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
