"""Errors for the parts of ONNX Runtime that weftnn lacks, which say what to use instead."""

import sys
from typing import NoReturn

OFFLINE = "Run it in an environment with the real ONNX Runtime; weftnn runs the models it writes"
ADVICE = {  # by the start of a name
    "quantiz": OFFLINE,
    "tools": OFFLINE,
    "transformers": f"Loading already fuses a transformer's operators. {OFFLINE}",
    "training": "weftnn only runs models; train with PyTorch or the real ONNX Runtime",
    "datasets": "Give a session the path of a model of your own",
    "SparseTensor": "Pass dense arrays",
    "OrtSparseFormat": "Pass dense arrays",
    "LoraAdapter": "Feed the adapter's tensors as inputs",
    "AdapterFormat": "Feed the adapter's tensors as inputs",
    "ModelCompiler": "Use SessionOptions.optimized_model_filepath, or `weftnn convert`",
    "OrtCompileApiFlags": "Use SessionOptions.optimized_model_filepath, or `weftnn convert`",
    "ModelPackage": "Give a session the .onnx file itself",
    "OrtEpContextData": "Give a session the model as it was before it was compiled",
    "OrtEpAssigned": "`weftnn inspect` shows the device of each step",
    "OrtExternalInitializerInfo": "Use SessionOptions.add_initializer",
    "OrtSyncStream": "A run has finished with its memory when it returns",
    "register_execution_provider_library": "get_available_providers() lists weftnn's own",
    "unregister_execution_provider_library": "get_available_providers() lists weftnn's own",
}


def describe(name: str, advice: str) -> str:
    return f"this is weftnn, which lacks ONNX Runtime's onnxruntime.{name}. {advice}."


def explain(name: str) -> str | None:
    """`name` is the part that follows "onnxruntime."."""
    for start, advice in ADVICE.items():
        if name.startswith(start):
            return describe(name, advice)
    return None


def refuse_attribute(name: str) -> NoReturn:
    raise AttributeError(explain(name) or f"module {__package__!r} has no attribute {name!r}")


class AbsentMember:
    """A member of one of ONNX Runtime's classes. `topic` is its key in ADVICE."""

    def __init__(self, topic: str) -> None:
        self.advice = ADVICE[topic]

    def __set_name__(self, owner: type, name: str) -> None:
        self.message = describe(f"{owner.__name__}.{name}", self.advice)

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(self.message)


class AbsentModules:
    """The last of the import system's finders, so it is asked only of modules that do not exist."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        package, _, rest = name.partition(".")
        if not rest or getattr(sys.modules.get(package), "__package__", None) != __package__:
            return
        # importlib.util.find_spec asks too, and its callers expect None for what is absent.
        is_import = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"
        if is_import and (message := explain(rest)):
            # With a `name`, `from package import module` would replace the message.
            raise ModuleNotFoundError(message)


sys.meta_path.append(AbsentModules())
