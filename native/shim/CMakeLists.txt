pyittbind_library(pyittbind-shim
  SOURCES begin.c binding.c clocks.c counters.c end.c find.c locks.c open_tasks.c own_collector.c
          pauses.c sea_exports.c values.c
  EXPORTS itt_* pyittbind_*)
install(FILES pyittbind_itt.h DESTINATION include)
