"""CTTrack (Song, Luo, Yu, Chen and Yang, AAAI 2023, arXiv 2301.10938)."""
