#include "core/registry.h"

#include <cstring>
#include <new>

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

struct Position {
  size_t names = 0, domains = 0, others = 0;
};

struct Definitions {
  std::vector<Name*> names;
  std::vector<Domain*> domains;
  std::vector<Event> others;
  Position announced;
};

Definitions& definitions() { return immortal<Definitions>(); }

template <class Item>
Event definition_of(Kind kind, const Item* item) {
  Event event(kind);
  event.fields.index = item->index;
  event.data = item->text;
  if constexpr (std::is_same_v<Item, Domain>) event.domain = item;
  return event;
}

void advance(Position& at, const std::function<void(const Event&)>& take) {
  Definitions& all = definitions();
  while (at.names < all.names.size()) take(definition_of(Kind::kName, all.names[at.names++]));
  while (at.domains < all.domains.size())
    take(definition_of(Kind::kDomain, all.domains[at.domains++]));
  while (at.others < all.others.size()) take(Event(all.others[at.others++]));
}

void announce_soon() {
  // A malloc that reports to ITT can call us from inside a sink, and that sink must not be entered
  // again. Advancing the epoch makes the next event announce the definition instead.
  if (this_thread.depth > 1) return advance_epoch();
  announce_definitions();
}

template <class Item, class Prepare>
Item* intern(InternTable<Item>& table, std::vector<Item*> Definitions::* list,
             std::string_view whole, Prepare prepare) {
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
  prepare(*item);
  (definitions().*list).push_back(item);
  item->index = (definitions().*list).size();
  announce_soon();
  table.insert(item);
  if (text.size() < whole.size()) warn("a name longer than 16 MiB was cut to that size");
  return item;
}

}  // namespace

Name* intern_name(std::string_view text) {
  return intern(name_table, &Definitions::names, text,
                [](Name& name) { name.handle.text = name.text.data(); });
}

Name* find_name(std::string_view text) { return name_table.find(text); }

Domain* intern_domain(std::string_view text) {
  return intern(domain_table, &Definitions::domains, text, [](Domain& domain) {
    domain.handle.name = domain.text.data();
    domain.handle.flags = !is_switched_off(domain.text);
    domain.outputs = outputs_that_take(domain.text);
  });
}

const Domain* collector_domain() { return intern_domain("IntelSEAPI"); }

const Name* name_at(uint32_t index) {
  const auto& names = definitions().names;
  return index - 1 < names.size() ? names[index - 1] : nullptr;
}

const std::vector<Domain*>& all_domains() { return definitions().domains; }

void add_definition(const Event& definition) {
  definitions().others.push_back(definition);
  announce_soon();
}

void announce_definitions() {
  advance(definitions().announced, [](const Event& definition) {
    for_each_sink([&](Sink& sink) { sink.define(definition); });
  });
}

void replay_definitions(const std::function<void(const Event&)>& take) {
  Position start;
  advance(start, take);
}

}  // namespace collector
