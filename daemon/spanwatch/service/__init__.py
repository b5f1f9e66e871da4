"""The daemon. The recorder's process starts by importing this, so it is the one place that comes early enough."""

from spanwatch.footprint import load_sqlite_utils_without_pandas

load_sqlite_utils_without_pandas()
