"""Animal trackers' files."""
