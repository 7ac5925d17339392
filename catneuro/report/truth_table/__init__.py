"""The measures, verdicts, pictures and page of the TruthTable experiments."""
