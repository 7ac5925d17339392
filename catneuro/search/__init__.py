"""The Cultural Algorithm over any space: ask and tell, sources, screening, ranking."""
