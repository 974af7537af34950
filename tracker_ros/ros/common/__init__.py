"""What the nodes share: starting and ending, parameters, and messages."""
