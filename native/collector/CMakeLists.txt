# The collector's folders. Each may include only itself, its parent, and the top-level folders
# listed above it. tests/packaging/test_includes.py checks that, and that there is no include cycle.
#
#   base/           The lock, clock, files and other tools, which know nothing of events.
#   core/           Events, threads and names, and the routing of events to the sinks.
#   sinks/          The subscribers' queue, and what several sinks share.
#     forward/      Passes events on to other profilers, with one back end for each tool.
#       nvtx/       The back end for Nsight Systems.
#     packed/       Writes the packed file.
#     sea/          Writes SEA's folder format.
#   recordings/     Parses settings, and starts, pauses and stops recordings and subscriptions.
#   entries/        The guard around every call from outside, and the Python package's exports.
#     itt/          ITT's handshake and entry points.
#     nvtx/         NVTX's handshake and entry points, which are translated into ITT's.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
pyittbind_library(pyittbind-collector
  SOURCES ${sources} ../shim/sea_exports.c
  EXPORTS __itt_api_init __itt_api_fini itt_* pyittbind_collector_* InitializeInjectionNvtx2
          InitializeInjectionNvtxExtension)
target_include_directories(pyittbind-collector PRIVATE .)
