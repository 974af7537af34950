"""Footage and ground truth: videos, bags, benchmark folders and rendered scenes."""
