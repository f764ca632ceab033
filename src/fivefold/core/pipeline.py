"""Numba's compiler, with LLVM run once for each kernel that Python calls.

By default every function is optimised three times and turned into machine code, and all that is done again in each of
its callers. Here a callee stays as IR until it is linked into an entry point, which is several times quicker.
"""

import copy
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These serve `with` blocks, closures and array expressions, which kernels do not have.
_IDLE_PASSES = {
    "WithLifting",
    "InlineClosureLikes",
    "MakeFunctionToJitFunction",
    "InlineInlinables",
    "NopythonRewrites",
}


class _EntryLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:  # a callee: LLVM may now drop its unused arguments
                function.linkage = binding.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _CalleeLibrary(_EntryLibrary):
    @property
    def codegen(self) -> Any:
        """Numba writes a function's environment into its machine code, and a callee has none."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda _name, _environment: None
        return codegen

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class EntryCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.new_library(self.state.targetctx.codegen())

    def new_library(self, codegen: Any) -> JITCodeLibrary:
        library = _EntryLibrary(codegen, "kernel")
        library.enable_object_caching()
        return library

    def define_pipelines(self) -> list[Any]:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in _IDLE_PASSES]
            pipeline.finalize()
        return pipelines


class CalleeCompiler(EntryCompiler):
    def new_library(self, codegen: Any) -> JITCodeLibrary:
        return _CalleeLibrary(codegen, "callee")
