// Markers, task groups and relations.

#include "entries/itt/entries.h"
#include "entries/itt/subject.h"

namespace collector::entry {

void marker(const IttDomain* domain, IttId id, IttString* name, int scope) {
  marker_ex(domain, nullptr, 0, id, name, scope);
}

void marker_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId id,
               IttString* name, int scope) {
  with_thread([&](Thread& thread) {
    NameKeeper keeper;
    Event event(Kind::kMarker, domain_of(domain), name_of(name, keeper));
    event.fields.type = scope > 0 && scope <= ITT_SCOPE_MARKER ? scope : ITT_SCOPE_UNKNOWN;
    event.fields.at = to_nanoseconds(clock, timestamp);
    event.set_id(id);
    event.set_track(thread.track);
    thread.send_now(event);
  });
}

void task_group(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  with_thread([&](Thread& thread) {
    Event event(Kind::kGroup, domain_of(domain), name_of(name));
    event.set_id(id);
    event.set_other(parent);
    thread.send_now(event);
  });
}

void relation_add(const IttDomain* domain, IttId head, int relation, IttId tail) {
  relation_add_ex(domain, nullptr, 0, head, relation, tail);
}

void relation_add_to_current(const IttDomain* domain, int relation, IttId tail) {
  relation_add_ex(domain, nullptr, 0, {}, relation, tail);
}

void relation_add_to_current_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp,
                                int relation, IttId tail) {
  relation_add_ex(domain, clock, timestamp, {}, relation, tail);
}

void relation_add_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId head,
                     int relation, IttId tail) {
  with_thread([&](Thread& thread) {
    if (relation <= ITT_RELATION_UNKNOWN || relation > ITT_RELATION_PREDECESSOR_TO)
      return warn("a relation of an unknown kind was left out");
    Event event(Kind::kRelation, domain_of(domain));
    event.fields.type = relation;
    event.fields.at = to_nanoseconds(clock, timestamp);
    event.set_id(head);
    event.set_other(tail);
    (Id(head) ? Subject() : Subject(thread, event.domain, {})).send(thread, event);
  });
}

}  // namespace collector::entry
