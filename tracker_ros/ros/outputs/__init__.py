"""What tracker_node publishes."""
