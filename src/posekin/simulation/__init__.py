"""Made-up recordings: other bodies, cameras, and a detector's errors."""
