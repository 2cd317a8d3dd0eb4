"""A design in integers, and its circuit in Verilog: the one that is timed, injected and exported."""
