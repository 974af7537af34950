"""Tracking a live camera: all of tracker_node's logic that needs no ROS."""
