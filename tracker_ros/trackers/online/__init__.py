"""What ATOM and DiMP share: a classifier learned online finds the target, and an IoU-Net fits the box to it."""
