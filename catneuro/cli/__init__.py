"""The command line.

It holds no logic of its own, and imports a job only when its command runs.
"""
