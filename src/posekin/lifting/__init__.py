"""3D pose from one camera: a guess for each frame, and the fit of the whole track."""
