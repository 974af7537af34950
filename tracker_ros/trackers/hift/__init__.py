"""HiFT (Cao, Fu, Ye, Li and Li, ICCV 2021, arXiv 2108.00202)."""
