"""Tool calls: their order, the gate and the tools themselves."""
