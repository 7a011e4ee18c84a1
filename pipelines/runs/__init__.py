"""Running a month, the watch, repairs and the checks of a set-up. Nothing here knows an orchestrator."""
