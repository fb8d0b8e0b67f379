install(FILES pyittbind_itt.h DESTINATION include)
