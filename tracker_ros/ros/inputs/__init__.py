"""What tracker_node subscribes to."""
