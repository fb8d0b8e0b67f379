pyittbind_library(pyittbind-omnitrace
  SOURCES bridge.c connection.c copies.c generations.c loaded.c metadata.c open_regions.c
          roctx.c sender.c values.c
  EXPORTS pyittbind_omnitrace_*)
target_include_directories(pyittbind-omnitrace PRIVATE ${PROJECT_SOURCE_DIR}/native/shim)

# This is installed in a folder of its own. That folder sometimes goes on LD_LIBRARY_PATH, where
# our user libraries would hide AMD's.
add_library(pyittbind-omnitrace-preload MODULE preload.c)
pyittbind_compile_options(pyittbind-omnitrace-preload)
target_link_libraries(pyittbind-omnitrace-preload PRIVATE pyittbind-omnitrace)
set_target_properties(pyittbind-omnitrace-preload PROPERTIES INSTALL_RPATH $ORIGIN/..)
install(TARGETS pyittbind-omnitrace-preload LIBRARY DESTINATION lib/preload)

pyittbind_library(pyittbind-omnitrace-gate
  SOURCES gate/admission.cpp gate/call.cpp gate/entries.cpp gate/gil.cpp gate/late.cpp
          gate/queues.cpp gate/receiver.cpp ../imports/redirect.cpp values.c
  EXPORTS pyittbind_gate_*)
target_include_directories(pyittbind-omnitrace-gate PRIVATE . ../imports)
