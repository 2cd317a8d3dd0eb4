"""Injecting sampled upsets into the netlist of the exported Verilog."""
