"""Side swaps, jumps and gaps: finding and undoing them."""
