"""Towards the vehicle: the logic of follow_node and mavlink_node, which needs no ROS."""
