#include "code.h"

#include <algorithm>
#include <cstring>

namespace probes {
namespace {

constexpr size_t kMostCodes = 50'000, kLongestText = 4096, kLongestLineTable = 16 << 20;
// Comparing this much of a line table tells two versions of a function apart.
constexpr size_t kComparedLineTable = 256;

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void append_utf8(uint32_t letter, std::string& text) {
  // A surrogate stands for a byte that is not UTF-8, as in a file's name.
  if (letter >= 0xdc80 && letter <= 0xdcff) return text.push_back(static_cast<char>(letter));
  if (letter < 0x80) return text.push_back(static_cast<char>(letter));
  const int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> more | letter >> 6 * more));
  for (int shift = 6 * (more - 1); shift >= 0; shift -= 6)
    text.push_back(static_cast<char>(0x80 | (letter >> shift & 0x3f)));
}

// Reads a str as UTF-8, and adds its letters to `marks`.
bool read_text(const PyObject* object, std::string& text, Marks& marks) {
  PyASCIIObject head;
  if (!read_value(address_of(object), head)) return false;
  if (head.ob_base.ob_type != &PyUnicode_Type || !head.state.compact) return text = "?", true;
  const size_t width = head.state.kind;
  if (head.length < 0 || (width != 1 && width != 2 && width != 4)) return false;
  const uintptr_t start =
      address_of(object) + (head.state.ascii ? sizeof head : sizeof(PyCompactUnicodeObject));
  // The zero at its end tells it from a longer text that starts the same.
  const size_t size = std::min<size_t>(head.length, kLongestText) * width;
  std::string letters(size + width, '\0');
  if (!read_memory(start, letters.data(), letters.size())) return false;
  marks.add(start, letters.data(), letters.size());
  for (size_t at = 0; at < size; at += width) {
    uint32_t letter = 0;
    std::memcpy(&letter, &letters[at], width);
    append_utf8(letter, text);
  }
  return true;
}

bool read_line_table(const PyObject* object, std::string& table, Marks& marks) {
  PyVarObject head;
  if (!read_value(address_of(object), head) || head.ob_base.ob_type != &PyBytes_Type ||
      static_cast<size_t>(head.ob_size) > kLongestLineTable)
    return false;
  const uintptr_t start = address_of(object) + offsetof(PyBytesObject, ob_sval);
  table.resize(head.ob_size);
  if (!read_memory(start, table.data(), table.size())) return false;
  marks.add(start, table.data(), std::min(table.size(), kComparedLineTable));
  return true;
}

// Calls `add` with the size in bytes and the change of line for each stretch of bytecode.
template <class Add>
void decode_lines(const std::string& table, Add add) {
  const auto* at = reinterpret_cast<const uint8_t*>(table.data());
  const uint8_t* const end = at + table.size();
#if PY_VERSION_HEX < 0x030B0000
  constexpr int8_t kNoLine = -128;
  for (; end - at >= 2; at += 2) add(at[0], int8_t(at[1]) == kNoLine ? 0 : int8_t(at[1]));
#else
  // An entry's first byte has its highest bit set, then its form, and then its length.
  constexpr unsigned kSameLine = 10, kNoColumns = 13, kLongForm = 14;
  while (at != end) {
    const unsigned form = *at >> 3 & 15, size = 2 * ((*at & 7) + 1);
    uint32_t number = 0;
    bool has_more = true;
    for (unsigned shift = 0; ++at != end && *at < 0x80; shift += 6) {
      if (has_more && shift < 32) number |= uint32_t{*at & 63u} << shift;
      has_more &= *at >= 64;
    }
    const int32_t change = number & 1 ? -int32_t(number >> 1) : int32_t(number >> 1);
    const bool is_short = form > kSameLine && form < kNoColumns;
    add(size, form == kNoColumns || form == kLongForm ? change : is_short ? form - kSameLine : 0);
  }
#endif
}

}  // namespace

bool CodeCache::load(uintptr_t address, Code& code) {
  PyCodeObject object;
#if PY_VERSION_HEX < 0x030B0000
  if (!read_value(address, object)) return false;
  const PyObject* name_object = object.co_name;
  code.bytecode = code.first_traceable = 0, code.size = SIZE_MAX / 2;
#else
  constexpr size_t kHead = offsetof(PyCodeObject, co_code_adaptive);
  if (!read_memory(address, &object, kHead)) return false;
  const PyObject* name_object = object.co_qualname;
  code.bytecode = address + kHead, code.size = 2 * object.ob_base.ob_size;
  code.first_traceable = 2 * object._co_firsttraceable;
#endif
  if (reinterpret_cast<const PyObject&>(object).ob_type != &PyCode_Type) return false;
  auto mark = [&](size_t offset, size_t size) {
    code.marks.add(address + offset, reinterpret_cast<const char*>(&object) + offset, size);
  };
  constexpr size_t kPointers = offsetof(PyCodeObject, co_filename);
  mark(offsetof(PyObject, ob_type), sizeof(void*));
  mark(offsetof(PyCodeObject, co_firstlineno), sizeof(int));
  mark(kPointers, offsetof(PyCodeObject, co_linetable) + sizeof(void*) - kPointers);
  std::string name, file, table;
  if (!read_text(name_object, name, code.marks) ||
      !read_text(object.co_filename, file, code.marks) ||
      !read_line_table(object.co_linetable, table, code.marks))
    return false;

  uint32_t end = 0, line = object.co_firstlineno;
  decode_lines(table, [&](uint32_t size, int32_t change) {
    if (change || code.lines.empty()) code.lines.push_back({end, line += change});
    code.lines.back().end = end += size;
  });
  code.lines.push_back({UINT32_MAX, line});
  code.function = collector.function(name.c_str(), file.c_str(), object.co_firstlineno,
                                     is_library_file(file.c_str(), &code_places));
  code.is_hook =
      starts_with(file.c_str(), (std::string(code_places.package) + "_auto/torch/").c_str());
  return true;
}

CodeCache::Code* CodeCache::find(uintptr_t address) {
  auto [entry, is_new] = codes_.try_emplace(address);
  if (is_new && !load(address, entry->second)) return codes_.erase(entry), nullptr;
  if (is_new) loaded_in_ = sample_;
  if (entry->second.checked_in != sample_) used_.push_back(address);
  entry->second.checked_in = sample_;
  return &entry->second;
}

// Returns false if the instruction does not lie in the code. A new frame's lies just before it.
bool CodeCache::find_offset(const FrameFacts& frame, Code& code, ptrdiff_t& offset) {
  auto lies_in = [&](uintptr_t bytecode) {
    offset = frame.instruction - bytecode;
    return offset >= -2 && offset < static_cast<ptrdiff_t>(code.size);
  };
  if (lies_in(code.bytecode)) return true;
#ifdef Py_GIL_DISABLED
  if (lies_in(code.bytecode_copy)) return true;
  uintptr_t copies;
  return read_value(frame.code + offsetof(PyCodeObject, co_tlbc), copies) &&
         read_value(copies + offsetof(_PyCodeArray, entries) + frame.bytecode_copy * sizeof(char*),
                    code.bytecode_copy) &&
         lies_in(code.bytecode_copy);
#else
  return false;
#endif
}

bool CodeCache::check_unchanged() {
  ranges_.clear();
  for (uintptr_t address : used_) {
    const std::vector<iovec>& parts = codes_.at(address).marks.parts;
    ranges_.insert(ranges_.end(), parts.begin(), parts.end());
  }
  const bool is_read = read_memory(ranges_, copy_);
  bool is_unchanged = true;
  size_t at = 0;
  for (uintptr_t address : used_) {
    const std::string& contents = codes_.at(address).marks.contents;
    const size_t size = contents.size();
    if (!is_read || copy_.compare(at, size, contents)) codes_.erase(address), is_unchanged = false;
    at += size;
  }
  return is_unchanged;
}

bool CodeCache::resolve(const std::vector<FrameFacts>& frames,
                        std::vector<SampledFrame>& resolved) {
  if (codes_.size() > kMostCodes) codes_.clear();
  ++sample_;
  used_.clear();
  bool is_whole = true;
  for (const FrameFacts& frame : frames) {
    Code* code = find(frame.code);
    ptrdiff_t offset;
    if (!(is_whole = code && find_offset(frame, *code, offset))) break;
    // CPython's own tracebacks leave such a frame out too.
    if (frame.kind == FrameFacts::FRAME_CALLS && offset < ptrdiff_t(code->first_traceable))
      continue;
    // Our wrappers around PyTorch's functions would stand between each layer and the next.
    if (code->is_hook) continue;
    auto found = std::partition_point(code->lines.begin(), code->lines.end(),
                                      [&](const LineRange& one) { return one.end <= offset; });
    // A module's first instruction has line 0.
    resolved.push_back({code->function, std::max<uint32_t>(found->line, 1)});
  }
  return check_unchanged() && is_whole;
}

}  // namespace probes
