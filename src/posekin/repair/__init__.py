"""Find and mend side swaps, jumps and gaps in keypoints."""
