"""Generated demand and forecasts for `bandwatch demo`, and the folder that it runs in."""
