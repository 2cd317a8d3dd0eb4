"""Neural networks in integers, with the arithmetic of the reference kernels of TensorFlow Lite Micro.

Weights, biases and scales each have a *bank* of 32-bit words, with a protection of its own. No strike leaves a bank.
Within one, a layer's numbers follow each other from the lowest bit up, across the ends of words, and the next layer
starts a new word. Weights go channel by channel, and a scale is a multiplier of 31 bits and a signed shift of 6. Parity
adds 1 bit to a word, and SECDED 7.

Each inference reads every word, so an error that a code detects anywhere silences the node until the next scrub. Upsets
of the activations are not covered, nor those of the layers' shapes, zero points and tables, which are constants in
flash.
"""
