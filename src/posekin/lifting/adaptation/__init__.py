"""Adapt a Lifter to a lab, from keypoints that come with 3D poses of the same moments."""
