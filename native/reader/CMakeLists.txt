pyittbind_library(pyittbind-reader
  SOURCES api.cpp chunk.cpp chunk_forms.cpp file.cpp flow_lanes.cpp flow_links.cpp lanes.cpp
          live_stream.cpp matcher.cpp open_tasks.cpp packed_file.cpp packed_index.cpp perfetto.cpp sea_file.cpp
          sea_folder.cpp
  EXPORTS pyittbind_reader_*)

# Each record passes through small functions in several files, so inline across files.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_inline_across_files LANGUAGES CXX)
if(can_inline_across_files AND NOT PYITTBIND_SANITIZE)
  set_property(TARGET pyittbind-reader PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()
