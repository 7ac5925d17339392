"""FightingICE 7.1's actions, character files, keys and frame rules."""
