"""The fault suite: a scene of pods on the real node, the rules that must hold in it, and what is done to it."""
