"""A mock Nav2 robot, and a dispatcher that pays it for deliveries."""
