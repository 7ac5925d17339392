"""Many networks trained as one in PyTorch, by a number of kernel launches that does not
grow with how many they are.
"""
