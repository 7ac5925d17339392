"""Many networks trained as one in PyTorch, which is how a GPU is kept busy.

Operations of one kind, from all members of a group, form a **stage** that takes the
same few PyTorch calls however many they are. Stages that do not depend on each other
form a **round**. `step.py` runs the rounds, and `member.py` is the trainer's way in.
"""
