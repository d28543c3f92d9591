"""Calls Python functions from inside a kernel, through the C API.

This is several times quicker than a ctypes callback, and an exception reaches the kernel's caller.
Objects are passed as their `id`, and the caller keeps them alive. The kernel must hold the GIL.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _call(context: Any, builder: Any, function: Any, arguments: list[Any], owned: list[Any], errors: Any = None) -> Any:
    """A new reference to the result. If `errors` is a list, an exception goes there, and the result is NULL."""
    python = context.get_python_api(builder)
    vector = cgutils.alloca_once(builder, python.pyobj, size=len(arguments) + 1)
    for i, argument in enumerate(arguments, 1):
        builder.store(argument, cgutils.gep(builder, vector, i))
    size = python.py_ssize_t
    kind = ir.FunctionType(python.pyobj, [python.pyobj, vector.type, size, python.pyobj])
    vectorcall = cgutils.get_or_insert_function(builder.module, kind, "PyObject_Vectorcall")
    count = size(len(arguments) - 2 ** (size.width - 1))  # the top bit lends the spare slot, for `self`
    callee = builder.inttoptr(function, python.pyobj)
    result = builder.call(vectorcall, [callee, cgutils.gep(builder, vector, 1), count, python.get_null_object()])
    for reference in owned:
        python.decref(reference)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        if errors is None:
            context.call_conv.return_exc(builder)
        else:
            with builder.if_then(cgutils.is_null(builder, errors)):
                context.call_conv.return_exc(builder)
            _move_exception(python, builder, errors)
    return result


def _move_exception(python: Any, builder: Any, errors: Any) -> None:
    places = [cgutils.alloca_once(builder, python.pyobj) for _ in range(3)]
    python.err_fetch(*places)
    kind = ir.FunctionType(ir.VoidType(), [place.type for place in places])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "PyErr_NormalizeException"), places)
    cls, error, traceback = (builder.load(place) for place in places)
    with builder.if_then(cgutils.is_not_null(builder, traceback)):
        python.object_setattr_string(error, "__traceback__", traceback)
    python.list_append(builder.inttoptr(errors, python.pyobj), error)
    for reference in (cls, error, traceback):
        python.decref(reference)


def _call_act(_: Any, function_type: Any, number_type: Any, answer_type: Any, errors_type: Any) -> Any:
    """`function(number)` if that is an integer from 0. Otherwise a negative one, with the result in `answer`.

    An exception is raised if `errors` is 0, and else goes to that list.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function, number, answer, errors = arguments
        python = context.get_python_api(builder)
        boxed = python.long_from_longlong(number)
        result = _call(context, builder, function, [boxed], [boxed], errors)
        found = cgutils.alloca_once_value(builder, number.type(-1))
        with cgutils.if_likely(builder, cgutils.is_not_null(builder, result)):
            integer = python.long_as_longlong(result)
            with cgutils.if_unlikely(builder, builder.icmp_signed("<", integer, integer.type(0))):
                python.err_clear()
                python.list_append(builder.inttoptr(answer, python.pyobj), result)
            python.decref(result)
            builder.store(integer, found)
        return builder.load(found)

    return types.int64(types.int64, types.int64, types.int64, types.int64), generate


def _call_observe(
    _: Any, function_type: Any, new_type: Any, class_type: Any, fields_type: Any, errors_type: Any
) -> Any:
    """`function(new(cls, fields))`, for a tuple of numbers. With `tuple.__new__`, that passes a named tuple.

    Returns False if an exception went to `errors`, as in `call_act`.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function, new, cls, fields, errors = arguments
        python = context.get_python_api(builder)
        plain = python.tuple_new(len(fields_type))
        for i, kind in enumerate(fields_type):
            box = {types.float64: python.float_from_double, types.boolean: python.bool_from_bool}.get(
                kind, python.long_from_longlong
            )
            python.tuple_setitem(plain, i, box(builder.extract_value(fields, i)))
        named = _call(context, builder, new, [builder.inttoptr(cls, python.pyobj), plain], [plain])
        result = _call(context, builder, function, [named], [named], errors)
        python.decref(result)
        return cgutils.is_not_null(builder, result)

    return types.boolean(types.int64, types.int64, types.int64, fields_type, types.int64), generate


def _check_signals(_: Any) -> Any:
    """Run Python's signal handlers, so that Ctrl-C interrupts a long kernel."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        status = builder.call(cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals"), [])
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), generate


call_act: Any = intrinsic(_call_act)
call_observe: Any = intrinsic(_call_observe)
check_signals: Any = intrinsic(_check_signals)
