"""The architecture search: graph knowledge sources, populations and ranking, as an
ask/tell loop.
"""
