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

add_library(_speedups MODULE blocks.c calls.c context.c counters.c decorated.c handles.c module.c
            runs.c shortcuts.c)
pyittbind_compile_options(_speedups)
target_include_directories(_speedups PRIVATE ../shim)
target_compile_definitions(_speedups PRIVATE NDEBUG)
target_link_libraries(_speedups PRIVATE Python::Module)
set_target_properties(_speedups PROPERTIES PREFIX "" SUFFIX ${PYITTBIND_EXTENSION_SUFFIX})
install(TARGETS _speedups LIBRARY DESTINATION .)
