"""A run's policy for other programs: JSON, a BehaviorTree.CPP tree, a py_trees behaviour."""
