file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
pyittbind_library(pyittbind-collector
  SOURCES ${sources} ../shim/sea_exports.c
  EXPORTS __itt_api_init __itt_api_fini itt_* pyittbind_collector_*)
target_include_directories(pyittbind-collector PRIVATE .)
