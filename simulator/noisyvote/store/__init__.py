"""The results folder, with its manifest and its database of finished work."""
