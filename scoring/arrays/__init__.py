"""Fast grouping, with no knowledge of forecasts: columns as integer codes, and segments of sorted rows."""
