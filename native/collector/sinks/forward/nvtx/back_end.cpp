// Forwards to Nsight Systems, or to whichever NVTX tool the environment names.

#include <sys/mman.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/number_tables.h"
#include "core/warnings.h"
#include "sinks/forward/nvtx/record.h"

namespace collector::forward {
namespace {

// What the tool has given us, by our domain and name. They outlive a back end, so that a later
// recording need not register them again.
PairTable<uint64_t> domains, strings, counters;

// Forked children share this flag, so that a job with many workers gives their warning once.
char* has_warned;

bool is_first_to_warn() {
  return !has_warned || !__atomic_test_and_set(has_warned, __ATOMIC_RELAXED);
}

class NvtxBackEnd final : public DetailedBackEnd {
 public:
  NvtxBackEnd() {
    if (has_warned) return;
    void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) has_warned = static_cast<char*>(page);
  }

  bool push(const Item& task) override {
    const NvtxTool* tool = find_nvtx_tool();
    if (tool) call(tool->push, task);
    return tool;
  }

  // Arguments come after a task's begin, so they travel with its pop.
  void pop(const Item& task) override {
    const nvtx::Handle domain = domain_of(task);
    if (!task.arguments.empty() && tool().pop_with) {
      NvtxRecord record(tool(), domain, pid_);
      record.add_arguments(task.arguments);
      if (auto payload = record.finish()) return void(tool().pop_with(domain, &*payload, 1));
    }
    tool().pop(domain);
  }

  bool share_a_stack(const Item& one, const Item& other) const override {
    return one.domain == other.domain;
  }

  std::optional<uint64_t> start(const Item& span) override {
    if (!find_nvtx_tool() || !tool().start || !tool().end) return {};
    return call(tool().start, span);
  }

  // Nsight takes no payload at the end of such a range, so a mark of the same name carries it.
  void stop(const Item& span, uint64_t range) override {
    if (!span.arguments.empty()) mark(span);
    tool().end(domain_of(span), range);
  }

  bool mark(const Item& marker) override {
    if (!find_nvtx_tool() || !tool().mark) return false;
    NvtxRecord record(tool(), domain_of(marker), pid_);
    record.add_arguments(marker.arguments);
    auto payload = marker.arguments.empty() ? std::nullopt : record.finish();
    call(tool().mark, marker, payload ? &*payload : nullptr);
    return true;
  }

  void submit(const Item& item, Past shape, uint64_t began, uint64_t ended) override {
    if (!find_nvtx_tool()) return;
    if (!tool().submit_past)
      return warn("the NVTX tool is too old for events that have their own times, and lacks them");
    const nvtx::Handle domain = domain_of(item);
    NvtxRecord record(tool(), domain, pid_);
    record.add_time(shape == kInstant ? nvtx::Entry::kMarkTime : nvtx::Entry::kBeginTime, began);
    if (shape != kInstant) record.add_time(nvtx::Entry::kEndTime, ended);
    record.add_name(item.name, registered(item, domain));
    record.add_arguments(item.arguments);
    using nvtx::Schema;
    constexpr Schema::Event kEvents[] = {Schema::kInstant, Schema::kNestedRange,
                                         Schema::kFreeRange};
    if (auto payload = record.finish(kEvents[shape])) tool().submit_past(domain, &*payload, 1);
  }

  // Every counter is a double, because NVTX fixes a counter's type and ours may change theirs.
  void count(const Item& counter, double value) override {
    if (!find_nvtx_tool() || !tool().register_counter || !tool().sample) return;
    const nvtx::Handle domain = domain_of(counter);
    if (!domain) return;
    const uint64_t id = remembered(counters, counter.domain, counter.name->index, [&] {
      nvtx::CounterAttributes attributes{};
      attributes.size = sizeof attributes, attributes.type = nvtx::kFloat64;
      attributes.name = counter.name->text.data();
      return tool().register_counter(domain, &attributes);
    });
    tool().sample(domain, id, value);
  }

  void name_thread(uint32_t tid, const std::string& name) override {
    if (find_nvtx_tool() && tool().name_thread) tool().name_thread(tid, name.c_str());
  }

  // No other back end is ever offered the same items.
  bool is_bound() const override { return false; }

  std::string what_is_missing() const override {
    if (named_nvtx_tool()) return "";
    return "the program is not under an NVTX tool (start it with `nsys profile`)";
  }

 private:
  static const NvtxTool& tool() { return *find_nvtx_tool(); }

  // The key has the pid, because a tool need not know in a forked child what the parent registered.
  template <class Register>
  uint64_t remembered(PairTable<uint64_t>& table, const Domain* domain, uint64_t name,
                      Register ask_tool) {
    const uint64_t where = uint64_t{pid_} << 32 | domain->index;
    if (const uint64_t* known = table.find(where, name)) return *known;
    const uint64_t handle = ask_tool();
    Lock lock;
    return table.add(where, name, handle);
  }

  // Returns 0 in a forked child that Nsight does not follow. There it ignores ranges and marks, but
  // aborts the process if it is given a schema or a counter.
  nvtx::Handle domain_of(const Item& item) {
    return remembered(domains, item.domain, 0, [&] {
      const nvtx::Handle domain = tool().create_domain(item.domain->text.data());
      if (!domain && is_first_to_warn())
        warn(
            "the NVTX tool ignores a process's annotations; for forked ones, give nsys "
            "--trace-fork-before-exec=true");
      return domain;
    });
  }

  // Returns 0 for a passing name, because the tool keeps a registered one for good.
  nvtx::Handle registered(const Item& item, nvtx::Handle domain) {
    if (item.name->is_passing() || !tool().register_string) return 0;
    return remembered(strings, item.domain, item.name->index,
                      [&] { return tool().register_string(domain, item.name->text.data()); });
  }

  template <class Result>
  Result call(Result (*function)(nvtx::Handle, const nvtx::Attributes*), const Item& item,
              const nvtx::Record* payload = nullptr) {
    const nvtx::Handle domain = domain_of(item), name = registered(item, domain);
    nvtx::Attributes attributes{};
    attributes.version = nvtx::kVersion, attributes.size = sizeof attributes;
    attributes.message_type = name ? nvtx::kRegisteredMessage : nvtx::kTextMessage;
    attributes.message.value = name ? name : reinterpret_cast<uintptr_t>(item.name->text.data());
    if (payload) {
      attributes.payload_type = nvtx::kRecordPayload, attributes.record_count = 1;
      attributes.payload = reinterpret_cast<uintptr_t>(payload);
    }
    return function(domain, &attributes);
  }

  const uint32_t pid_ = getpid();
};

}  // namespace

std::unique_ptr<BackEnd> make_nvtx() { return std::make_unique<NvtxBackEnd>(); }

}  // namespace collector::forward
