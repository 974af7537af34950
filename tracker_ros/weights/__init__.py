"""Weight files: which there are, reading them safely, and what their scores mean."""
