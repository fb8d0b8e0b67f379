find_package(Python COMPONENTS Interpreter Development.Module QUIET)

if(PYITTBIND_EXTENSION_SUFFIX MATCHES "^\\.cpython-313t")
  # That version has no safe way to ask whether an object has only one reference.
  message(STATUS "No accelerator: a free-threaded CPython must be 3.14 or later")
  return()
elseif(NOT Python_FOUND OR NOT PYITTBIND_EXTENSION_SUFFIX MATCHES "^\\.cpython-")
  if(PYITTBIND_STRICT AND PYITTBIND_EXTENSION_SUFFIX)
    message(FATAL_ERROR "The accelerator needs CPython and its headers")
  endif()
  message(STATUS "No accelerator: it needs CPython and its headers")
  return()
endif()

if(Python_VERSION VERSION_LESS 3.12)
  set(hook function_evaluation.c)
else()
  set(hook function_monitoring.c)
endif()
pyittbind_extension(_speedups DESTINATION .
  SOURCES blocks.c calls.c context.c counters.c decorated.c function_calls.c function_filter.c
          ${hook} handles.c module.c runs.c shortcuts.c)
target_include_directories(_speedups PRIVATE ../shim)
pyittbind_inline_across_files(_speedups)

add_subdirectory(../probes probes)
