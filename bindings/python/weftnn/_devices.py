"""ONNX Runtime's descriptions of devices and their memory."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

from ._absent import AbsentMember
from ._errors import Misuse
from ._providers import CUDA, GPUS, ROCM, get_available_providers


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfoDeviceType(IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtHardwareDeviceType(IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtDeviceMemoryType(IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtDeviceVendorId(IntEnum):
    """PCI's numbers."""

    NONE = 0
    AMD = 0x1002
    NVIDIA = 0x10DE
    ARM = 0x13B5
    MICROSOFT = 0x1414
    HUAWEI = 0x19E5
    QUALCOMM = 0x5143
    INTEL = 0x8086


Kind, Vendor = OrtMemoryInfoDeviceType, OrtDeviceVendorId
DEVICES = {
    "cpu": (Kind.CPU, Vendor.NONE),
    "cuda": (Kind.GPU, Vendor.NVIDIA),
    "gpu": (Kind.GPU, Vendor.NONE),
    "dml": (Kind.GPU, Vendor.MICROSOFT),
    "webgpu": (Kind.GPU, Vendor.NONE),
    "cann": (Kind.NPU, Vendor.HUAWEI),
    "npu": (Kind.NPU, Vendor.NONE),
}
MEMORIES = {  # by an allocator's name: its device, and whether the host can read it
    "Cpu": (Kind.CPU, Vendor.NONE, False),
    "Cuda": (Kind.GPU, Vendor.NVIDIA, False),
    "CudaPinned": (Kind.GPU, Vendor.NVIDIA, True),
    "Hip": (Kind.GPU, Vendor.AMD, False),
    "HipPinned": (Kind.GPU, Vendor.AMD, True),
}


def find_device(name: str) -> tuple[OrtMemoryInfoDeviceType, OrtDeviceVendorId]:
    if name not in DEVICES:
        raise Misuse(f"{name!r} is not a type of device; they are {', '.join(DEVICES)}")
    return DEVICES[name]


class OrtDevice:
    """From `make`, or from (type, memory type, id) with a vendor before the id or without."""

    def __init__(self, *fields: Any) -> None:
        if len(fields) == 1 and isinstance(fields[0], OrtDevice):
            vars(self).update(vars(fields[0]))
        elif len(fields) in (3, 4):
            self._type, self._memory, self._id = int(fields[0]), int(fields[1]), int(fields[-1])
            self._vendor = int(fields[2]) if len(fields) == 4 else 0
        else:
            raise Misuse("an OrtDevice comes from OrtDevice.make(name, id)")

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        kind, vendor = find_device(ort_device_name)
        return cls(kind, 0, vendor if vendor_id < 0 else vendor_id, device_id)

    def device_type(self) -> int:
        return self._type

    def device_id(self) -> int:
        return self._id

    def device_vendor_id(self) -> int:
        return self._vendor

    def device_mem_type(self) -> int:
        return self._memory

    def _get_c_device(self) -> Self:
        return self

    vendor_id, mem_type = device_vendor_id, device_mem_type
    cpu = default_memory = staticmethod(lambda: 0)
    cuda = gpu = staticmethod(lambda: 1)


class OrtMemoryInfo:
    def __init__(
        self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType
    ) -> None:
        if name not in MEMORIES:
            raise Misuse(f"{name!r} is not a kind of memory; they are {', '.join(MEMORIES)}")
        self.name, self.allocator_type, self.mem_type = name, allocator_type, mem_type
        self._device_type, vendor, is_pinned = MEMORIES[name]
        self.device_id, self.device_vendor_id = device_id, int(vendor)
        self.device_mem_type = OrtDeviceMemoryType["HOST_ACCESSIBLE" if is_pinned else "DEFAULT"]

    @classmethod
    def create_v2(
        cls,
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
    ) -> Self:
        info = cls("Cpu", allocator_type, device_id, OrtMemType.DEFAULT)
        info.name, info._device_type = name, device_type
        info.device_vendor_id, info.device_mem_type = vendor_id, device_mem_type
        return info


HOST_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """From a dict, or from the first four fields. It has no effect."""

    max_mem = 0
    arena_extend_strategy = initial_chunk_size_bytes = max_dead_bytes_per_chunk = -1
    initial_growth_chunk_size_bytes = max_power_of_two_extend_bytes = -1

    def __init__(self, *fields: Any) -> None:
        if len(fields) == 1:
            vars(self).update(fields[0])
        else:
            self.max_mem, self.arena_extend_strategy = fields[:2]
            self.initial_chunk_size_bytes, self.max_dead_bytes_per_chunk = fields[2:]


@dataclass
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    vendor: str
    vendor_id: int
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "weftnn"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)

    create_sync_stream = AbsentMember("OrtSyncStream")

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo:
        return HOST_MEMORY


def get_ep_devices() -> list[OrtEpDevice]:
    """One for each available provider, with the CPU's last."""
    devices = []
    for name in get_available_providers():
        vendor = {CUDA: Vendor.NVIDIA, ROCM: Vendor.AMD}.get(name, Vendor.NONE)
        kind = OrtHardwareDeviceType["GPU" if name in GPUS else "CPU"]
        hardware = OrtHardwareDevice(kind, vendor.name if vendor else "", int(vendor))
        devices.append(OrtEpDevice(name, hardware))
    return devices
