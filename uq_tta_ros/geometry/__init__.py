"""From pixels to directions."""
