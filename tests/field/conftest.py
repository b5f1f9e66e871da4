from service.conftest import _outside_systemd, broker, subscribe  # noqa: F401
