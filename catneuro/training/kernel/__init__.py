"""The fused CPU step: one compiled interpreter that trains any program, an epoch a call, without the GIL."""
