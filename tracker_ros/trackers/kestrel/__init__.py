"""Kestrel, our own tracker: a one-stream ViT whose templates never see the search region."""
