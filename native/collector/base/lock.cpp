#include "base/lock.h"

#include <memory>
#include <utility>

namespace collector {

void Lock::afterwards(std::function<void()> work) {
  if (!postponed_) postponed_ = new std::vector<std::function<void()>>;
  postponed_->push_back(std::move(work));
}

void Lock::release_and_run_postponed() {
  std::unique_ptr<std::vector<std::function<void()>>> all(std::exchange(postponed_, nullptr));
  pthread_mutex_unlock(&mutex_);
  for (const auto& work : *all) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      // This runs in a destructor, where an exception would end the program.
    }
  }
}

}  // namespace collector
