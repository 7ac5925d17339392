"""The fused CPU step: one compiled interpreter that trains any network, an epoch a
call, without the GIL.
"""
