"""The parts of `hooks`: what is watched, where calls are written down, and how they become facts."""
