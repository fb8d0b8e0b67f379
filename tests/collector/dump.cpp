// Prints the events of a packed file as the reader's decoder gives them, before begins are matched
// with ends. Each line has the time, thread, kind and fields, and then the data in hexadecimal.

#include <cstdio>
#include <fstream>
#include <iterator>

#include "chunk.h"
#include "file.h"

using namespace reader;

void print(const Record& record, std::string_view data) {
  printf("%ld %u %u ", record.time, record.tid, record.kind);
  const char* fields = reinterpret_cast<const char*>(&record.fields);
  for (unsigned field = 0; field < packed::kFieldCount; ++field)
    printf("%lu ", load<uint64_t>(fields + 8 * field));
  for (unsigned char byte : data) printf("%02x", byte);
  puts("");
}

int main(int, char** arguments) {
  std::ifstream stream(arguments[1]);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  const uint32_t version = load<packed::FileHeader>(file.data()).version;
  for (size_t at = sizeof(packed::FileHeader); at < file.size(); at += packed::kChunkAlignment) {
    const auto header = load<packed::ChunkHeader>(&file[at]);
    if (!is_chunk(header)) continue;
    // Each chunk gets a new decoder, since it must be readable by itself.
    ChunkDecoder decoder;
    for (decoder.start({&file[at], header.size}, version); decoder.next();)
      if (decoder.record.kind >= uint32_t(packed::Kind::kTaskBegin))
        print(decoder.record, decoder.data);
    if (decoder.damaged()) return 1;
    at += header.size - packed::kChunkAlignment;
  }
}
