"""The topic protocol, what a robot may do, and whether it may move. No rclpy."""
