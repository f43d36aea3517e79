"""Order constraints: learned orientations of point triplets and quadruples."""
