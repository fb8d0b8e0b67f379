// Heap functions, through which a program reports its allocations.

#include <map>
#include <optional>
#include <unordered_map>

#include "core/task_paths.h"
#include "entries/itt/entries.h"

namespace collector {
namespace {

struct HeapFunction {
  const Domain* domain;
  const Name* name;
  uint64_t bytes_in_use = 0;
  std::map<uint64_t, uint64_t> blocks_by_size{};
};

struct Block {
  HeapFunction* function;
  uint64_t size;
  TaskPath* path;
  // The `memcount` feature was on when this block was allocated, so freeing it must lower the
  // count.
  bool counted;
};

using HeapFunctions = std::map<std::pair<const Domain*, const Name*>, HeapFunction>;

// Blocks are found by address alone, because the function that frees a block is rarely the one that
// allocated it.
using Blocks = std::unordered_map<const void*, Block>;

void account(Thread& thread, packed::HeapAction action, const void* address, const Block& block) {
  HeapFunction& function = *block.function;
  bool taken = action == packed::kAllocate;
  Event event(Kind::kHeap, function.domain, function.name);
  event.fields.type = action;
  event.fields.address = reinterpret_cast<uintptr_t>(address);
  event.fields.value = block.size;
  Number live_of_this_size;
  {
    Lock lock;
    static uint64_t latest;
    event.time = thread.clock.ordered_now(latest);
    event.fields.bytes = function.bytes_in_use += taken ? block.size : -block.size;
    if (TaskPath* path = block.path) {
      taken ? path->add(block.size) : path->remove(block.size);
      event.path = path;
      event.fields.index = path->index;
      event.fields.count = path->live_blocks;
      event.fields.path_bytes = path->live_bytes;
    }
    if (block.counted)
      live_of_this_size.integer = function.blocks_by_size[block.size] += taken ? 1 : -1;
  }
  thread.send(event, thread.outputs_for(function.domain));
  if (!block.counted) return;
  std::string name =
      std::string(function.name->text) + ":size<" + std::to_string(block.size) + ">(count)";
  send_counter(thread, function.domain, intern_name(name), Sample(live_of_this_size), event.time);
}

std::optional<Block> take_block(const void* address) {
  Lock lock;
  auto found = immortal<Blocks>().extract(address);
  return found ? std::optional(found.mapped()) : std::nullopt;
}

void release(Thread& thread, const void* address) {
  if (auto block = take_block(address)) account(thread, packed::kFree, address, *block);
}

void allocate(Thread& thread, HeapFunction& function, const void* address, uint64_t size) {
  // If the address is still in use, the program never reported freeing it. Record that first.
  release(thread, address);
  Block block{&function, size, nullptr, bool(features & kMemoryCounts)};
  {
    Lock lock;
    if (features & kMemoryStatistics) block.path = &task_path(thread.stack);
    immortal<Blocks>()[address] = block;
  }
  account(thread, packed::kAllocate, address, block);
}

template <class Body>
void with_function(void* handle, Body body) {
  auto* function = static_cast<HeapFunction*>(handle);
  if (function && function->name) with_thread([&](Thread& thread) { body(thread, *function); });
}

}  // namespace

namespace entry {

void* heap_function_create(const char* name_text, const char* domain_text) {
  return create<void>([&] {
    const Domain* domain = intern_domain(domain_text ? domain_text : "heap");
    const Name* name = intern_name(text_or_empty(name_text));
    Lock lock;
    return &immortal<HeapFunctions>()
                .emplace(std::pair(domain, name), HeapFunction{domain, name})
                .first->second;
  });
}

void heap_allocate_begin(void*, size_t, int) {}

void heap_allocate_end(void* handle, void** address, size_t size, int) {
  if (!address || !*address) return;
  with_function(handle, [&](Thread& thread, HeapFunction& function) {
    allocate(thread, function, *address, size);
  });
}

void heap_reallocate_begin(void*, void*, size_t, int) {}

void heap_reallocate_end(void* handle, void* address, void** new_address, size_t size, int) {
  void* moved = new_address ? *new_address : nullptr;
  // A reallocation that fails keeps the old block.
  if (!moved && size) return;
  with_function(handle, [&](Thread& thread, HeapFunction& function) {
    release(thread, address);
    if (moved) allocate(thread, function, moved, size);
  });
}

// The free is recorded at its begin, before the allocator can give the address to another thread.
void heap_free_begin(void* handle, void* address) {
  with_function(handle, [&](Thread& thread, HeapFunction&) { release(thread, address); });
}

void heap_free_end(void*, void*) {}

}  // namespace entry
}  // namespace collector
