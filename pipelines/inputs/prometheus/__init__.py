"""Demand from Prometheus, or from anything with its query API: the requests, and what the answers mean."""
