"""Every tracker through Python, `tracker-ros track` and ROS, with the plain way beside it."""
