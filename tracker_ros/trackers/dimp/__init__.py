"""DiMP-50 (Bhat, Danelljan, Van Gool and Timofte, ICCV 2019), written from its description. ALT runs on it too."""
