# The sampler, the watchers and PyTorch's steps and layers. ../speedups/CMakeLists.txt has found
# Python, and adds this folder.
pyittbind_extension(_probes DESTINATION _auto
  SOURCES background.cpp backward.cpp code.cpp file_thread.cpp gc.cpp gil.cpp internals.c
          layers.cpp loops.cpp memory.cpp module.cpp resources.cpp sampler.cpp stack.cpp
          step_loop.cpp steps.cpp task_calls.cpp ../collector/base/disk.cpp ../imports/redirect.cpp)
target_include_directories(_probes PRIVATE ../collector ../imports)
