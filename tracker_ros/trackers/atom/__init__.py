"""ATOM (Danelljan, Bhat, Khan and Felsberg, CVPR 2019), written from its description."""
