"""`cutover.yaml`: its schema, its loader, and the names and Airflow settings derived from it."""

from mwaa_cutover.config.loader import ConfigError, load_config
from mwaa_cutover.config.schema import Config, DeclaredLink, Network, SideName, SideSettings, Wave
from mwaa_cutover.config.window import Window

__all__ = [
    "Config",
    "ConfigError",
    "DeclaredLink",
    "Network",
    "SideName",
    "SideSettings",
    "Wave",
    "Window",
    "load_config",
]
