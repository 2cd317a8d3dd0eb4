"""One module for each topic of the report, with its sentences for the summary and its sections for the page.

A section is a function that takes the stored run and the design shown in detail, and yields blocks.
The summary must not wait for Matplotlib's import, so a topic that it uses imports its plots where it draws them.
"""
