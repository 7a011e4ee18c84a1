"""The results store and its migrations runner."""
