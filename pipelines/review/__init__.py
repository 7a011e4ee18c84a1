"""The one reading of a scored month: what is wrong, how sure that is, where, and what to do.

Alerts, checks, pages, the UI and the terminal present it, and decide nothing themselves.
"""
