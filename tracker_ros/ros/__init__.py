"""The nodes, a module each, and the folders of their parts. This is the only package that imports ROS.

In tracker_node, messages come in through `inputs`, `live` tracks, and results leave through `outputs`.
"""
