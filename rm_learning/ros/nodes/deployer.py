"""Does a learnt job each time that it is asked to. It neither explores nor learns."""

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from rm_learning.errors import InputError
from rm_learning.experiments.demonstrations import require_same_skills
from rm_learning.experiments.job import Job, JobReport
from rm_learning.experiments.run import load_run
from rm_learning.labeling.robot_file import load_robot
from rm_learning.machine import Step
from rm_learning.robot.glance import Glance
from rm_learning.robot.protocol import Interface, StateMessage
from rm_learning.ros.graph_node import GraphResult
from rm_learning.ros.graphs import NOT_STARTED
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.nodes.pilot import PilotNode

_CHECK_SECONDS = 0.5


class DeployerNode(PilotNode):
    """`~/run` starts the job, and answers when it is over. `jobs` tells the same to anyone."""

    def __init__(self) -> None:
        super().__init__()
        if not self.graph.policy:
            raise InputError('name the run to deploy, with policy:=FOLDER or --policy FOLDER')
        file, actions = load_robot(self.graph.detector_path())
        require_same_skills(self.graph.policy, actions.names)
        ends_itself = bool(file.episode.ends_on or file.episode.topic)
        pays = bool(file.reward.topic or file.reward.proposition)
        never = self.settings.never or actions.never
        run = load_run(self.graph.policy)
        self._job = Job(run, len(actions.names), never, self.settings.episode_limit)
        self._job.ends_itself, self._job.pays = ends_itself, pays
        self._answer_to: Future | None = None
        self._begun = False
        self._report: JobReport | None = None
        self._tally = {'jobs': 0, 'successes': 0}
        self._glances, self._last_job = Glances(self, self._glance), ''
        self._jobs = self.create_publisher(String, 'jobs', 100)
        self.create_service(Trigger, '~/run', self._run, callback_group=ReentrantCallbackGroup())
        self._checking = self.every(_CHECK_SECONDS, self._check_actuator)
        self._checking.cancel()

    def open(self, interface: Interface) -> None:
        self.get_logger().info('ready: enable the actuator, then call policy/run')

    async def _run(self, _: Any, response: Any) -> Any:
        if self._answer_to:
            response.message = f'{NOT_STARTED}a job is under way'
            return response
        answer = self._answer_to = Future(executor=self.executor)
        self._begun, self._report = False, None
        self.ask_actuator('confirm_reset', self._confirmed)
        response.success, response.message = await answer
        return response

    def _confirmed(self, granted: bool, answer: str) -> None:
        if granted:
            self._checking.reset()
        else:
            self._reply(
                False, NOT_STARTED + answer.removeprefix('no reset is awaited ').strip('()')
            )

    def _check_actuator(self) -> None:
        """A job that is stopped before its first state has no episode whose end would tell."""

        def heard(_: bool, status: str) -> None:
            if status.startswith('disabled') and not self._begun:
                self._reply(False, status)

        if not self._begun:
            self.ask_actuator('status', heard)

    def follow(self, state: StateMessage, step: Step) -> None:
        self.state = state
        if state.kind in ('start', 'step'):
            self._begun = True
            move = self._job.follow(step, first=state.kind == 'start')
            if not isinstance(move, JobReport):
                self.act(move)
            elif step.terminated or step.truncated:
                self._conclude(move)
            else:
                self._report = move
                self.judge(move.success)
        elif self._begun:
            self._conclude(self._report or self._job.report(False, f'stopped: {state.info}'))

    def finish(self, state: StateMessage) -> None:
        self._reply(False, 'the graph was shut down')
        super().finish(state)

    def _conclude(self, report: JobReport) -> None:
        self._begun, self._report = False, None
        self._tally['jobs'] += 1
        self._tally['successes'] += report.success
        self._jobs.publish(String(data=report.model_dump_json()))
        self.get_logger().info(report.text)
        self._reply(report.success, report.text)

    def _reply(self, success: bool, message: str) -> None:
        self._checking.cancel()
        self._last_job = message
        if answer := self._answer_to:
            self._answer_to = None
            answer.set_result((success, message))

    def _glance(self) -> Glance:
        episode = self._glances.episode(self._job.labels, self._job.machine)
        return Glance(episode=episode, job=self._last_job)

    def status(self) -> dict[str, object]:
        return {**self._tally}

    def close(self) -> None:
        super().close()
        self.result = GraphResult(
            '{successes} of {jobs} jobs succeeded.'.format(**self._tally), self._tally
        )
