// The stretches of time that a scan reads. There are several if cuts that do not adjoin are
// selected.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace reader {

// It includes `from`, and excludes `to`.
struct Window {
  int64_t from, to;
};

// Windows in the order of time, which do not overlap.
class Windows {
 public:
  Windows(const Window* first, size_t count) : all_(first, first + count) {}

  size_t size() const { return all_.size(); }
  const Window* end() const { return all_.data() + all_.size(); }
  // The first window that ends after `time`, or `end()`.
  const Window* after(int64_t time) const {
    return std::partition_point(all_.data(), end(), [&](auto& one) { return one.to <= time; });
  }
  bool hold(int64_t time) const {
    const Window* window = after(time);
    return window != end() && window->from <= time;
  }

 private:
  std::vector<Window> all_;
};

}  // namespace reader
