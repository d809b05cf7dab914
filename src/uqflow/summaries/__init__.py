"""One module for each table, named by its id, and the parts that they share. Internal.

A job reruns when anything that it imports changes, so no table imports another.
"""
