"""Where rows come from: files, the warehouse and Prometheus; and the snapshots that a run scores."""
