"""From what a user gives to rays for a model's keypoints."""
