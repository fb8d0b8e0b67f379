#include "recordings/subscriptions.h"

#include <map>

#include "base/lock.h"
#include "recordings/output_changes.h"
#include "sinks/queue_sink.h"

namespace collector {

using Subscriptions = std::map<uint64_t, std::shared_ptr<Queue>>;

bool subscribe(uint64_t number, std::vector<std::string> domains, uint64_t capacity) {
  Lock lock;
  auto sink = make_queue_sink(capacity);
  auto filter = std::make_shared<DomainFilter>(std::move(domains), std::vector<std::string>());
  if (!add_output(number, sink, filter)) return false;
  immortal<Subscriptions>()[number] = sink;
  return true;
}

bool drain(uint64_t number, QueuedBytes& batch) {
  Lock lock;
  Subscriptions& subscriptions = immortal<Subscriptions>();
  auto found = subscriptions.find(number);
  if (found == subscriptions.end()) return false;
  if (found->second->drain(batch)) return true;
  subscriptions.erase(found);
  return false;
}

void forget_subscriptions() { immortal<Subscriptions>().clear(); }

}  // namespace collector
