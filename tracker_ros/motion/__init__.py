"""Motion history, loss and recovery, written once for every tracker."""
