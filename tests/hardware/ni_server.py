"""A stand-in for NI's gRPC Device Server, with a chassis and a clock of its own. The nidaqmx package is real."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
import numpy as np
from nidaqmx._stubs import nidaqmx_pb2 as messages
from nidaqmx._stubs import nidaqmx_pb2_grpc

GRAVITY = 9.80665
MILLIVOLTS_PER_G, UNIT_G = 12509, 10186
START_S = 1_800_000_000.0


@dataclass
class Task:
    channels: list = field(default_factory=list)
    rate_hz: float = 0
    started_s: float | None = None
    taken: int = 0


class Chassis(nidaqmx_pb2_grpc.NiDAQmxServicer):
    """Time passes only as samples are read. `volts` and `celsius` say what is at each terminal.

    In `real_time`, a read waits for its samples instead.
    """

    def __init__(self, real_time=False):
        self.now_s, self.real_time = START_S, real_time
        self.hanging, self.hung = set(), set()  # "accelerometers" or "thermometers": those to hang, and those that have
        self.released = threading.Event()
        self.volts = defaultdict(lambda: np.zeros_like)  # functions of the seconds since START_S
        self.celsius = {}
        self.tasks = {}
        self.requests = defaultdict(list)
        self.read_errors = []  # codes for the next reads of a clocked task; None lets one through
        self.absent_modules = set()
        self.server = grpc.server(ThreadPoolExecutor(32))
        nidaqmx_pb2_grpc.add_NiDAQmxServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def stop(self):
        self.released.set()
        self.server.stop(None).wait()

    def fail(self, context, code, *metadata):
        context.set_trailing_metadata([("ni-error", str(code)), *metadata])
        context.abort(grpc.StatusCode.UNKNOWN, "The chassis says no")

    def add_channel(self, kind, request, context):
        self.requests[kind].append(request)
        if request.physical_channel.split("/")[0] in self.absent_modules:
            self.fail(context, -200220)
        if any(c.physical_channel == request.physical_channel for t in self.tasks.values() for c in t.channels):
            self.fail(context, -50103)
        self.tasks[request.task.name].channels.append(request)

    def GetSystemInfoAttributeUInt32(self, request, context):
        return messages.GetSystemInfoAttributeUInt32Response(value=25)

    def CreateTask(self, request, context):
        response = messages.CreateTaskResponse(new_session_initialized=request.session_name not in self.tasks)
        response.task.name = request.session_name
        self.tasks.setdefault(request.session_name, Task())
        return response

    def GetTaskAttributeString(self, request, context):
        return messages.GetTaskAttributeStringResponse(value=request.task.name)

    def CreateAIAccelChan(self, request, context):
        self.add_channel("iepe", request, context)
        return messages.CreateAIAccelChanResponse()

    def CreateAIVoltageChan(self, request, context):
        self.add_channel("voltage", request, context)
        return messages.CreateAIVoltageChanResponse()

    def CreateAIRTDChan(self, request, context):
        self.add_channel("rtd", request, context)
        return messages.CreateAIRTDChanResponse()

    def SetChanAttributeInt32(self, request, context):
        self.requests["attribute"].append(request)
        return messages.SetChanAttributeInt32Response()

    def CfgSampClkTiming(self, request, context):
        self.requests["timing"].append(request)
        self.tasks[request.task.name].rate_hz = 51200 / min(51200 // request.rate, 31)  # as an NI-9234 does
        return messages.CfgSampClkTimingResponse()

    def GetTimingAttributeDouble(self, request, context):
        return messages.GetTimingAttributeDoubleResponse(value=self.tasks[request.task.name].rate_hz)

    def SetBufferAttributeUInt32(self, request, context):
        self.requests["buffer"].append(request)
        return messages.SetBufferAttributeUInt32Response()

    def StartTask(self, request, context):
        task = self.tasks[request.task.name]
        if task.started_s is not None:
            self.fail(context, -200479)
        task.started_s, task.taken = time.time() if self.real_time else self.now_s, 0
        return messages.StartTaskResponse()

    def ResetDevice(self, request, context):
        self.requests["reset"].append(request)
        return messages.ResetDeviceResponse()

    def StopTask(self, request, context):
        self.tasks[request.task.name].started_s = None
        return messages.StopTaskResponse()

    def ClearTask(self, request, context):
        del self.tasks[request.task.name]
        return messages.ClearTaskResponse()

    def GetReadAttributeUInt32(self, request, context):
        return messages.GetReadAttributeUInt32Response(value=len(self.tasks[request.task.name].channels))

    def ReadAnalogF64(self, request, context):
        task, count = self.tasks[request.task.name], request.num_samps_per_chan
        if (sensors := "accelerometers" if task.rate_hz else "thermometers") in self.hanging:
            self.hung.add(sensors)
            self.released.wait()
        if not task.rate_hz:
            values = [self.celsius[channel.physical_channel] for channel in task.channels]
            return messages.ReadAnalogF64Response(read_array=values, samps_per_chan_read=1)
        self.requests["read"].append(request)
        if self.read_errors and (code := self.read_errors.pop(0)):
            self.now_s += 5
            self.fail(context, code, ("ni-samps-per-chan-read", "0"))
        times_s = task.started_s - START_S + (task.taken + np.arange(count)) / task.rate_hz
        task.taken += count
        self.now_s = task.started_s + task.taken / task.rate_hz
        if self.real_time:
            time.sleep(max(self.now_s - time.time(), 0))
        values = np.concatenate([self.scaled(channel, times_s) for channel in task.channels])
        return messages.ReadAnalogF64Response(read_array=values.tolist(), samps_per_chan_read=count)

    def scaled(self, channel, times_s):
        volts = self.volts[channel.physical_channel](times_s)
        if not isinstance(channel, messages.CreateAIAccelChanRequest):
            return volts
        g = volts / channel.sensitivity * (1000 if channel.sensitivity_units_raw == MILLIVOLTS_PER_G else 1)
        return g if channel.units_raw == UNIT_G else g * GRAVITY
