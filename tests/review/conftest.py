from tests.alerts.conftest import hook, other_hook

__all__ = ["hook", "other_hook"]
