"""Passes `early_labels` on to `labels` 0-50 ms late, with a duplicate and some rubbish."""

import heapq
import random
import sys
import time

import rclpy
from std_msgs.msg import String

from rm_learning.ros.graph_node import STEPS

rclpy.init()
node = rclpy.create_node('relay', namespace=sys.argv[1])
publisher = node.create_publisher(String, 'labels', STEPS)
chance, queue, heard = random.Random(0), [], []


def hold(message):
    heard.append(message.data)
    extras = {20: [message.data], 30: ['{"version": 1', '[]', '{"version": 1, "label": 3}']}
    for text in [message.data, *extras.get(len(heard), [])]:
        delay = chance.uniform(0, 0.05) if len(heard) < 100 or chance.random() < 0.05 else 0
        heapq.heappush(queue, (time.monotonic() + delay, text))


node.create_subscription(String, 'early_labels', hold, STEPS)
while True:
    rclpy.spin_once(node, timeout_sec=max(0, queue[0][0] - time.monotonic()) if queue else 1)
    while queue and queue[0][0] <= time.monotonic():
        publisher.publish(String(data=heapq.heappop(queue)[1]))
