"""Where models come from: names, paths and the cache."""
