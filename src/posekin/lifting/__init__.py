"""3D pose from one camera: features, experts, the path through time and the skeleton fit."""
