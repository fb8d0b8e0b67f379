pyittbind_library(pyittbind-shim
  SOURCES binding.c clocks.c own_collector.c sea_exports.c task_stack.c
  EXPORTS itt_* pyittbind_*)
install(FILES pyittbind_itt.h DESTINATION include)
