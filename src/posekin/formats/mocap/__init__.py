"""Motion capture: 3D markers and rigs."""
