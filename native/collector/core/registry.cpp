#include "core/registry.h"

#include <cstring>
#include <map>
#include <new>
#include <tuple>

#include "base/intern_table.h"
#include "base/lock.h"
#include "core/outputs.h"
#include "core/switches.h"
#include "core/thread_slot.h"
#include "core/warnings.h"

namespace collector {
namespace {

InternTable<Name> name_table;
InternTable<Domain> domain_table;

struct Registry {
  std::vector<Name*> names;
  std::vector<Domain*> domains;
  std::map<std::tuple<const Name*, const Name*, uint32_t>, Name> functions;
  std::vector<Event> definitions;
  size_t announced = 0;
};

Registry& registry() { return immortal<Registry>(); }

void announce_soon() {
  // A malloc that reports to ITT can call us from inside a sink, and that sink must not be entered
  // again. Advancing the epoch makes the next event announce the definition instead.
  if (this_thread.depth > 1) return advance_epoch();
  announce_definitions();
}

template <class Item, class Prepare>
Item* intern(InternTable<Item>& table, std::vector<Item*> Registry::* list, std::string_view whole,
             Prepare prepare) {
  std::string_view text = whole.substr(0, packed::kMaxData);
  if (Item* item = table.find(text)) return item;
  Lock lock;
  // The item and its text share one allocation, so that a look-up finds both in the same part of
  // the cache.
  char* memory = static_cast<char*>(operator new(sizeof(Item) + text.size() + 1));
  if (Item* item = table.find(text)) {
    operator delete(memory);
    return item;
  }
  char* copy = memory + sizeof(Item);
  copy[text.copy(copy, text.size())] = '\0';
  auto* item = new (memory) Item{};
  item->text = {copy, text.size()};
  item->handle.tag = kOurTag;
  item->handle.owner = item;
  (registry().*list).push_back(item);
  item->index = (registry().*list).size();
  prepare(*item);
  table.insert(item);
  if (text.size() < whole.size()) warn("a name longer than 16 MiB was cut to that size");
  return item;
}

}  // namespace

Name* intern_name(std::string_view text) {
  return intern(name_table, &Registry::names, text,
                [](Name& name) { name.handle.text = name.text.data(); });
}

const Name* passing_name(std::string_view text, NameKeeper& keeper) {
  if (text.size() > packed::kMaxData) return intern_name(text);
  if (const Name* known = find_name(text)) return known;
  struct WithText : Name {
    std::string copy;
  };
  auto name = std::make_shared<WithText>();
  name->text = name->copy = text;
  name->index = std::hash<std::string_view>{}(text) | packed::kHashedIndex;
  return (keeper = std::move(name)).get();
}

Name* find_name(std::string_view text) { return name_table.find(text); }

Name* intern_function(std::string_view text, std::string_view file, uint32_t line,
                      bool is_library) {
  const Name *plain = intern_name(text), *file_name = intern_name(file);
  Lock lock;
  auto [entry, is_new] = registry().functions.try_emplace({plain, file_name, line}, *plain);
  Name& name = entry->second;
  if (!is_new) return &name;
  registry().names.push_back(&name);
  name.handle.owner = &name;
  name.index = registry().names.size();
  name.file = file_name, name.line = line, name.is_library = is_library;
  return &name;
}

Domain* intern_domain(std::string_view text) {
  return intern(domain_table, &Registry::domains, text, [](Domain& domain) {
    domain.handle.name = domain.text.data();
    domain.handle.flags = !is_switched_off(domain.text);
    domain.outputs = outputs_that_take(domain.text);
    add_definition(definition_of(domain));
  });
}

const Domain* collector_domain() { return intern_domain("IntelSEAPI"); }

const Name* name_at(uint32_t index) {
  const auto& names = registry().names;
  return index - 1 < names.size() ? names[index - 1] : nullptr;
}

const std::vector<Domain*>& all_domains() { return registry().domains; }

void add_definition(const Event& definition) {
  registry().definitions.push_back(definition);
  announce_soon();
}

void announce_definitions() {
  Registry& all = registry();
  while (all.announced < all.definitions.size()) {
    // This is a copy, because a sink may add a definition.
    Event definition = all.definitions[all.announced++];
    for_each_sink([&](Sink& sink) { sink.define(definition); });
  }
}

std::vector<Event> definitions_so_far() {
  return with_lock([] { return registry().definitions; });
}

}  // namespace collector
