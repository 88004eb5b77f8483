"""Chooses actions, learns from their outcomes, and keeps the run folder."""

from contextlib import ExitStack

from std_msgs.msg import Int32

from rm_learning.errors import InputError
from rm_learning.experiments.environments import make_env
from rm_learning.experiments.eval_env import AnyEvaluator, open_evaluator
from rm_learning.experiments.reporting import result_text
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.session import Session
from rm_learning.experiments.snapshot import first_snapshot
from rm_learning.machine import RewardMachine, Step
from rm_learning.policies.contract import Hypothesis
from rm_learning.robot.glance import Glance
from rm_learning.robot.ordering import WINDOW, is_sync_point
from rm_learning.robot.protocol import ActionMessage, HypothesisMessage, Interface, StateMessage
from rm_learning.ros.graph_node import GraphResult
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.nodes.following import FollowingNode
from rm_learning.ros.parameters import read_parameters


class PolicyNode(FollowingNode):
    """At each sync point it waits for the hypothesis, so a seeded run equals `train`."""

    def __init__(self) -> None:
        super().__init__('policy')
        self._graph, self._plan = read_parameters(self, claim=True)
        if self._plan.folder:
            self._plan.folder.claim(self._graph.resume)
        self._start = self._plan.stored or first_snapshot(self._plan.settings)
        self._session: Session | None = None
        self._awaited: tuple[StateMessage, bool] | None = None
        self._answers: dict[tuple[str, int], tuple[Hypothesis, float]] = {}
        self._stopping = False
        self._points_sent = 0
        self._send = self.output('action')
        self._machine_states = self.create_publisher(Int32, 'machine_state', 100)
        self._glances = Glances(self, self._glance)
        self.listen('hypothesis', HypothesisMessage, self._on_hypothesis)

    @property
    def session(self) -> Session:
        assert self._session
        return self._session

    def open(self, interface: Interface) -> None:
        session = Session(self._plan, interface, self._start, self.evaluator(interface))
        settings = session.settings
        folder = self._plan.folder or RunFolder.new(self._graph.named(settings))
        if not self._plan.folder:
            folder.claim(resume=False)
        session.store_in(folder)
        self._session = session
        self.announce_folder(folder.path)
        self.get_logger().info(f'{settings.method}: {session.steps:,} steps into {folder.path}')

    def evaluator(self, interface: Interface) -> AnyEvaluator | None:
        """What scores the policy in this environment, if anything can."""
        if interface.live:
            raise InputError('a robot needs robot_policy_node in place of policy_node')
        settings = self._plan.settings
        return open_evaluator(ExitStack(), make_env(settings.world), settings, interface)

    def ready(self) -> bool:
        return self._awaited is None

    def follow(self, state: StateMessage, step: Step) -> None:
        if self.result:
            return
        driver = self.session.driver
        if driver.history.steps >= self.session.steps:
            self._conclude(state)
            return
        due = driver.follow(state.kind, step)
        if is_sync_point(state, due):
            self._awaited = state, due
            self._take_answer()
        else:
            self._carry_on(state)

    def _on_hypothesis(self, message: HypothesisMessage) -> None:
        try:
            machine = RewardMachine.from_document(message.machine)
        except InputError as error:
            self.drop(error)
            return
        hypothesis = Hypothesis(
            machine,
            message.details,
            tuple(message.diagnoses),
            message.error_rates,
            message.obstacle,
        )
        self._answers.setdefault((message.run, message.sequence), (hypothesis, message.seconds))
        if len(self._answers) > WINDOW:
            del self._answers[next(iter(self._answers))]
        self._take_answer()
        self.advance()

    def _take_answer(self) -> None:
        if not self._awaited:
            return
        state, due = self._awaited
        if answer := self._answers.pop((state.run, state.sequence), None):
            self._awaited = None
            if due:
                self.session.driver.adopt(*answer)
            self._carry_on(state)

    def _carry_on(self, state: StateMessage) -> None:
        driver = self.session.driver
        driver.settle()
        if self._stopping or driver.history.steps >= self.session.steps:
            self._conclude(state)
        elif driver.running:
            self._answer(state, driver.act())

    def _answer(self, state: StateMessage, action: int | None) -> None:
        curve = self.session.log.curve
        points = [(point.step, point.score) for point in curve[self._points_sent :]]
        self._points_sent, machine_state = len(curve), self.session.driver.machine_state()
        self._send(
            ActionMessage(
                **state.place(), action=action, machine_state=machine_state, points=points
            )
        )
        if self._machine_states.get_subscription_count():
            self._machine_states.publish(Int32(data=machine_state))

    def _conclude(self, state: StateMessage) -> None:
        self.write_results()
        self._answer(state, None)

    def write_results(self) -> None:
        run = self.session.finish()
        self.result = GraphResult(result_text(run.machine, run.summary), run.summary)

    def request_stop(self) -> None:
        """Finish once the action under way has been answered, so that the run resumes exactly."""
        self._stopping = True

    def _glance(self) -> Glance:
        now = self._session.driver if self._session else self._start
        return Glance(episode=self._glances.episode(now.history.labels, now.hypothesis.machine))

    def status(self) -> dict[str, object]:
        now = self._session or self._start
        curve = now.log.curve
        return {'steps': now.history.steps, 'score': curve[-1].score if curve else ''}

    def close(self) -> None:
        super().close()
        if folder := self._session.folder if self._session else self._plan.folder:
            folder.release()
            if self._session and not self.result:
                self.get_logger().warning(f'resume from the last checkpoint in {folder.path}')
