pyittbind_library(pyittbind-reader
  SOURCES api.cpp call_log.cpp chunk.cpp chunk_forms.cpp file.cpp flow_lanes.cpp flow_links.cpp
          key_table.cpp lanes.cpp live_stream.cpp matcher.cpp open_tasks.cpp pack_decoder.cpp
          pack_encoder.cpp packed_file.cpp packed_index.cpp perfetto.cpp samples.cpp sea_file.cpp
          sea_folder.cpp
  EXPORTS pyittbind_reader_*)
# These follow a growing file, for `top`.
target_sources(pyittbind-reader PRIVATE followed_file.cpp new_chunks.cpp sifter.cpp)
# These serve reports and exports, and read no file.
target_sources(pyittbind-reader PRIVATE chrome.cpp json.cpp values.cpp waits.cpp)

# Each record passes through small functions in several files, so inline across files.
pyittbind_inline_across_files(pyittbind-reader)
