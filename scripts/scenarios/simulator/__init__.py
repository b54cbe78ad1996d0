"""Turns the description of a system and its fault into the files of a scenario."""
