"""Generated demand and small forecasters for `bandwatch demo`."""
