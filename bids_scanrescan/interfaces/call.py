"""A plain function as a Nipype interface."""

from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, SimpleInterface, TraitedSpec, traits


class _CallInputs(BaseInterfaceInputSpec):
    function = traits.Callable(mandatory=True, nohash=True)
    arguments = traits.Any(mandatory=True, nohash=True)
    received = traits.Any(nohash=True, desc="a last argument, from another node")


class _CallOutputs(TraitedSpec):
    value = traits.Any()


class Call(SimpleInterface):
    """Calls one of the package's functions. The participant's record is its cache."""

    input_spec = _CallInputs
    output_spec = _CallOutputs
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        received = (self.inputs.received,) if self.inputs.received else ()
        self._results["value"] = self.inputs.function(*self.inputs.arguments, *received)
        return runtime
