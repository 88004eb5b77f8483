"""Real nodes as separate processes, each graph in a namespace of its own."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from waiting import poll

NODES = ('simulator', 'labeler', 'inference', 'policy')
PATIENCE = 240

wait_until = partial(poll, patience=PATIENCE)


class Graph:
    """Starts processes, ends those that are left, and prints their output for failure reports."""

    def __init__(self, folder, namespace=None):
        self.folder = Path(folder)
        self.namespace = namespace or f'/test_{uuid.uuid4().hex[:8]}'
        self.processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name, process in self.processes.items():
            print(f'--- {name}, status {process.poll()}\n{self.output(name)[-2000:]}')
            process.terminate()  # A killed node leaves its shared memory behind.
        for process in self.processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()

    def start(self, node, *ros_arguments, **parameters):
        command = ['-m', 'rm_learning.ros', node, '--ros-args', '-r', f'__ns:={self.namespace}']
        command += ros_arguments
        for name, value in parameters.items():
            command += ['-p', f'{name}:={value}']
        return self.run(node, *command)

    def run(self, name, *python_arguments):
        with self._log(name).open('w') as log:
            # As a job of an interactive shell, it has a group of its own and ignores no signal.
            command = ['env', '--default-signal', sys.executable, *map(str, python_arguments)]
            self.processes[name] = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | {'ROS_HOME': str(self.folder / 'ros')},
                start_new_session=True,
            )
        return self.processes[name]

    def output(self, name):
        return self._log(name).read_text()

    def statuses(self, names=NODES):
        """Wait for the processes to end."""
        return {name: self.processes[name].wait(PATIENCE) for name in names}

    def _log(self, name):
        return self.folder / f'{self.namespace.replace("/", "_")}.{name}.log'
