"""A node of the tests' own, which plays the user's robot and tools beside a graph."""

import json
import threading
from collections import defaultdict
from functools import cache

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from rm_learning.ros.running import configure_middleware
from ros.graph_processes import PATIENCE, wait_until


def qos(latched=False, reliable=True, depth=1000):
    return QoSProfile(
        depth=depth,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
    )


@cache
def _lasting_context():
    """One for all probes, kept up by a node: Fast DDS may hang if it shuts down among peers."""
    configure_middleware()
    context = rclpy.Context()
    context.init()
    return context, rclpy.create_node('_keeper', context=context)


class Probe:
    """`heard[topic]` fills in the background."""

    def __init__(self, namespace):
        self.heard, self.diagnostics = defaultdict(list), {}
        self._context = _lasting_context()[0]
        self.node = rclpy.create_node('probe', namespace=namespace, context=self._context)
        self.node.create_subscription(DiagnosticArray, '/diagnostics', self._diagnose, 100)
        self._clients = {}
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()

    def _spin(self):
        while not self._closing:
            self._executor.spin_once(0.05)

    def _diagnose(self, report):
        for status in report.status:
            namespace, _, name = status.name.rpartition('/')
            if namespace == self.node.get_namespace():
                figures = {entry.key: entry.value for entry in status.values}
                self.diagnostics[name] = {'message': status.message, **figures}

    def says(self, node, key='message'):
        return self.diagnostics.get(node, {}).get(key, '')

    def listen(self, kind, topic, **profile):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos(**profile))
        return self.heard[topic]

    def documents(self, topic):
        """The JSON documents of a protocol topic so far."""
        if topic not in self.heard:
            self.listen(String, topic, latched=True)
        return [json.loads(message.data) for message in self.heard[topic]]

    def publisher(self, kind, topic, **profile):
        return self.node.create_publisher(kind, topic, qos(**profile))

    def connect(self, *publishers):
        wait_until(lambda: all(each.get_subscription_count() for each in publishers))

    def request(self, kind, service, request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        assert self._clients[service].wait_for_service(PATIENCE)
        call = self._clients[service].call_async(request)
        wait_until(call.done)
        return call.result()

    def call(self, service):
        return self.request(Trigger, f'actuator/{service}', Trigger.Request())

    def insist(self, service):
        wait_until(lambda: self.call(service).success)
