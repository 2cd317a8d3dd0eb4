"""Injection of the faults that strike a node as a whole or the word that it sends: crashes and bit flips."""
