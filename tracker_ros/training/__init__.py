"""Making weights from footage: choosing clips, labelling them, and one trainer for every tracker."""
