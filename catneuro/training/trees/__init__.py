"""Boosted oblivious trees, from which a table's network learns.

Every node on one level of an oblivious tree asks the same question, as in CatBoost.
Such trees label rows several times as fast as scikit-learn's, and labelling is most of
a teacher's work. They also take soft labels and several targets at once.
"""
