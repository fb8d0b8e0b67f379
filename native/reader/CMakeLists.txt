pyittbind_library(pyittbind-reader
  SOURCES api.cpp chunk.cpp file.cpp lanes.cpp live_stream.cpp matcher.cpp open_tasks.cpp
          packed_file.cpp perfetto.cpp sea_file.cpp sea_folder.cpp
  EXPORTS pyittbind_reader_*)
