"""SwinTrack (Lin, Fan, Zhang, Xu and Ling, NeurIPS 2022, arXiv 2112.00995)."""
