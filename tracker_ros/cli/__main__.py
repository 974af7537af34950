"""Run the command as `python -m tracker_ros.cli`."""

from tracker_ros.cli import main

raise SystemExit(main())
