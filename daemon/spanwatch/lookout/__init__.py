"""What cannot wait for a window's verdict: earthquakes and impacts, the loss of every channel, and the probes."""

from spanwatch.lookout.lookout import Lookout

__all__ = ["Lookout"]
