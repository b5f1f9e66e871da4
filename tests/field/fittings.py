"""Real pseudo-terminals and Modbus servers on loopback, and a lookout that is stepped by hand."""

import asyncio
import json
import os
import select
import threading
import tty
from contextlib import contextmanager, suppress

from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from service.harness import free_port, query
from spanwatch.lookout import Lookout
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.pulse import Pulse
from spanwatch.settings.site import load_site


def probe_table(**keys):
    return "[[probes]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@contextmanager
def terminal():
    """The device's name, and the descriptor of the cable's other end."""
    far, near = os.openpty()
    tty.setraw(near)
    try:
        yield os.ttyname(near), far
    finally:
        os.close(far)
        os.close(near)


@contextmanager
def beside(step):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            step(stop)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def arduino(text):
    """It prints the text again and again."""

    def say(stop):
        with suppress(BlockingIOError):
            os.write(far, text.encode())
        stop.wait(0.05)

    with terminal() as (device, far):
        os.set_blocking(far, False)
        with beside(say):
            yield device


def transmitter(device_id, *registers):
    return SimDevice(device_id, [SimData(0, values=list(registers), datatype=DataType.REGISTERS)])


@contextmanager
def _serving(make):
    async def start():
        server = make()
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    with beside(lambda stop: loop.run_until_complete(asyncio.sleep(0.02))):
        yield
    loop.run_until_complete(server.shutdown())
    loop.close()


@contextmanager
def modbus_tcp(*devices):
    port = free_port()
    with _serving(lambda: ModbusTcpServer(list(devices), address=("127.0.0.1", port))):
        yield {"kind": "modbus_tcp", "host": f"127.0.0.1:{port}"}


@contextmanager
def modbus_rtu(*devices):
    """Two terminals, joined as by a cable."""

    def carry(stop):
        for end in select.select([ours, theirs], [], [], 0.02)[0]:
            os.write(theirs if end == ours else ours, os.read(end, 256))

    with (
        terminal() as (device, ours),
        terminal() as (server_device, theirs),
        beside(carry),
        _serving(lambda: ModbusSerialServer(list(devices), port=server_device, ignore_missing_devices=True)),
    ):
        yield {"kind": "modbus_rtu", "device": device}


class Bench:
    """A site's pipeline, archive and lookout, with no thread and a monotonic clock that the test moves."""

    def __init__(self, site_file, pipeline):
        self.folder, self.site, self.pipeline = site_file.parent, pipeline.site, pipeline
        self.samples = SampleStore(open_folder(self.site.data_dir), self.site.channel_names, pipeline.grid)
        self.told = []
        self.restart()

    def restart(self):
        self.lookout = Lookout(self.site, self.samples, lambda *event: self.told.append(event))
        self.now_s = self.lookout.progress_s

    def record(self, block):
        self.samples.add(block)
        self.lookout.hear(Pulse.of(block))

    def wait(self, seconds=11):
        self.now_s += seconds
        self.lookout.step(self.now_s)

    def alerts(self, kind):
        """The messages of the open ones."""
        return [
            m for (m,) in query(self.folder, f"select message from alerts where kind = '{kind}' and closed is null")
        ]


@contextmanager
def bench_for(site_file):
    with Pipeline(load_site(site_file)) as pipeline:
        yield Bench(site_file, pipeline)
