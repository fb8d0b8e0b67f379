#include "sinks/sea/sea_sink.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/lock.h"
#include "core/code_addresses.h"
#include "core/registry.h"
#include "core/switches.h"
#include "sinks/process_header.h"
#include "sinks/sea/sea_folder.h"
#include "sinks/sea/sea_open_tasks.h"
#include "sinks/sea/sea_records.h"
#include "sinks/sea/sea_text.h"

namespace collector {
namespace {

// The kernel allows a process 65,530 mappings by default, and most of them must be left for the
// host.
constexpr size_t kMaxMappedFiles = 8192;

// A span's end goes into the file of the thread that began it. Threads therefore share the files,
// and every write holds the sink's mutex.
class SeaSink final : public FileSink, public std::enable_shared_from_this<SeaSink> {
 public:
  explicit SeaSink(const Settings& settings) : settings_(settings), in_ring_(settings.ring_ns) {}

  std::unique_ptr<Writer> open(uint32_t tid) override {
    return std::make_unique<SeaWriter>(*this, tid);
  }

  void define(const Event& definition) override {
    afterwards([this, definition] {
      if (is_writing()) check(folder_.define(definition));
    });
  }

  void note(const std::string& message) override {
    collector_domain();  // See SeaWriter's constructor.
    afterwards([this, message] {
      // The warning must reach the report even if no event ever follows.
      if (!std::exchange(tried_, true)) create_folder();
      folder_.note(message);
    });
  }

  void cut(const std::string& name, uint64_t time) override {
    afterwards([this, name, time] {
      const char* scope = sea::Record::kScopes[ITT_SCOPE_PROCESS];
      if (is_writing()) append(notice(sea::Record::kMarker, "__sea_cut", scope, time), time);
      // The converter splits a file's name at "-" and "!", so the cut's name must not contain them.
      cut_ = name.empty() ? "" : "!" + sea::file_name(name, "-!");
      streams_.clear();
    });
  }

  void set_ring(uint64_t period_ns) override {
    in_ring_ = period_ns;
    afterwards([this, period_ns] {
      if (std::exchange(settings_.ring_ns, period_ns) != period_ns) streams_.clear();
    });
  }

  void set_rank(int32_t rank) override {
    afterwards([this, rank] {
      if (is_writing()) check(folder_.set_rank(rank));
    });
  }

  void end(Ending ending) override {
    if (ending == Ending::kForked) return;
    afterwards([this, ending] {
      if (is_writing() && access(folder_.path().c_str(), F_OK) != 0) check(false);
      if (is_writing() && (settings_.features & kMemoryStatistics))
        check(folder_.write_memory_statistics());
      for (auto& [key, stream] : streams_) stream.file->trim();
      if (ending != Ending::kStopped) return;
      tried_ = stopped_ = true;
      streams_.clear();
    });
  }

 private:
  class SeaWriter final : public Writer {
   public:
    SeaWriter(SeaSink& sink, uint32_t tid) : sink_(sink), tid_(tid) {
      // A new domain is announced to every sink, which must not happen under one sink's mutex.
      collector_domain();
    }

    ~SeaWriter() override {
      std::lock_guard guard(sink_.mutex_);
      sink_.live_threads_.erase(tid_);
      sink_.close_files_of(tid_);
    }

    bool write(const Event& event) override {
      std::optional<sea::Record> record = sea::to_record(event, tid_, sink_.in_ring_);
      std::lock_guard guard(sink_.mutex_);
      if (!std::exchange(is_listed_, true)) sink_.live_threads_.insert(tid_);
      if (!std::exchange(sink_.tried_, true)) sink_.create_folder();
      if (sink_.stopped_) return false;
      if (event.kind == Kind::kThreadName) {
        const uint32_t named = event.fields.within_tid ? event.fields.within_tid : tid_;
        return event.fields.type || sink_.check(sink_.folder_.name_thread(named, event.data));
      }
      return !record || sink_.append(*record, event.time);
    }

   private:
    SeaSink& sink_;
    uint32_t tid_;
    bool is_listed_ = false;
  };

  template <class Work>
  void afterwards(Work work) {
    Lock::afterwards([sink = shared_from_this(), work] {
      std::lock_guard guard(sink->mutex_);
      work();
    });
  }

  // A stream holds one thread's records in one domain.
  using StreamKey = std::pair<uint32_t, const Domain*>;
  struct Stream {
    std::optional<sea::File> file;
    // The file's path without the ring's suffix and without the extension.
    std::string stem;
    uint64_t opened = 0;
    // A ring alternates between two files, 0 and 1. This is the one being written.
    unsigned half = 0;
    sea::OpenTasks open_tasks;
  };

  bool is_writing() const { return tried_ && !stopped_; }

  static sea::Record notice(sea::Record::Type type, const char* name, std::string data,
                            uint64_t time) {
    sea::Record record;
    record.domain = collector_domain();
    record.tid = syscall(SYS_gettid);
    record.type = type;
    record.time = time;
    record.name = intern_name(name);
    record.data = std::move(data);
    return record;
  }

  void create_folder() {
    if (!check(folder_.create(settings_.sea))) return;
    if (!check(folder_.set_rank(current_rank()))) return;
    for (const Event& definition : definitions_so_far())
      if (!check(folder_.define(definition))) return;
    uint64_t now = read_clock();
    sea::Record process =
        notice(sea::Record::kMetadata, "__process__", sea::plain_name(executable_path()), now);
    process.value = -1;
    append(process, now);
  }

  bool append(const sea::Record& record, uint64_t now) {
    if (stopped_ || !check(folder_.use_name(record.name) && folder_.use_function(record.function)))
      return false;
    const std::string& directory = folder_.directory_of(record.domain);
    if (!check(!directory.empty())) return false;
    Stream& stream = streams_[{record.tid, record.domain}];
    if (!stream.file)
      open_file(stream, directory + "/" + std::to_string(record.tid) + cut_, now);
    else if (settings_.ring_ns && now > stream.opened + settings_.ring_ns &&
             !check(switch_ring_file(stream, now)))
      return false;
    if (settings_.ring_ns) stream.open_tasks.follow(record);

    if (!stream.file->is_mapped()) make_way_for({record.tid, record.domain});
    uint64_t before = stream.file->size();
    if (!check(stream.file->append(record))) return false;
    uint64_t size = stream.file->size();
    written_ += size - before;
    if (settings_.autocut_size && size >= settings_.autocut_size) autocut_due = true;
    if (!live_threads_.count(record.tid)) close_files_of(record.tid);
    if (settings_.max_size && written_ + folder_.size_of_names() > settings_.max_size)
      stop(size_limit_reached(settings_));
    return true;
  }

  // Notes that this stream is about to map its file, and unmaps the oldest if too many are mapped.
  void make_way_for(StreamKey key) {
    mapped_.push_back(key);
    if (mapped_.size() <= kMaxMappedFiles) return;
    if (auto oldest = streams_.find(mapped_.front()); oldest != streams_.end())
      oldest->second.file->trim();
    mapped_.pop_front();
  }

  static std::string path_of(const std::string& stem, unsigned half) {
    return stem + "-" + std::to_string(half) + ".sea";
  }

  void open_file(Stream& stream, const std::string& stem, uint64_t now) {
    stream.stem = stem;
    stream.opened = now;
    stream.file.emplace(settings_.ring_ns ? path_of(stem, 0) : stem + ".sea");
    if (!settings_.ring_ns) return;
    exited_at_.erase(stem);
    remove_expired(now);
  }

  // Starts the ring's other file afresh, which discards the records that it held.
  bool switch_ring_file(Stream& stream, uint64_t now) {
    stream.half ^= 1;
    stream.opened = now;
    remove(path_of(stream.stem, stream.half));
    stream.file.emplace(path_of(stream.stem, stream.half));
    remove_expired(now);
    return stream.open_tasks.save(stream.stem + ".open");
  }

  // A thread that has exited never overwrites its ring's files, so they are removed here once they
  // are older than the ring's period.
  void remove_expired(uint64_t now) {
    for (; !exits_.empty() && exits_.front().second + settings_.ring_ns < now; exits_.pop_front()) {
      auto exit = exited_at_.find(exits_.front().first);
      if (exit == exited_at_.end() || exit->second != exits_.front().second) continue;
      for (unsigned half : {0, 1}) remove(path_of(exit->first, half));
      unlink((exit->first + ".open").c_str());
      exited_at_.erase(exit);
    }
  }

  void remove(const std::string& path) {
    struct stat file;
    if (stat(path.c_str(), &file) == 0 && unlink(path.c_str()) == 0)
      written_ -= std::min<uint64_t>(written_, file.st_size);
  }

  void close_files_of(uint32_t tid) {
    auto at = streams_.lower_bound({tid, nullptr});
    for (; at != streams_.end() && at->first.first == tid; at = streams_.erase(at))
      if (settings_.ring_ns)
        exits_.emplace_back(at->second.stem, exited_at_[at->second.stem] = read_clock());
  }

  bool check(bool worked) {
    if (!worked) stop(last_error());
    return worked;
  }

  void stop(const std::string& cause) {
    if (std::exchange(stopped_, true)) return;
    streams_.clear();
    folder_.note(report_stop(folder_.path().empty() ? settings_.sea : folder_.path(), cause));
  }

  // It is recursive because a signal handler may call exit, which ends the sink.
  std::recursive_mutex mutex_;
  Settings settings_;
  std::atomic<bool> in_ring_;
  sea::Folder folder_;
  bool tried_ = false, stopped_ = false;
  std::string cut_;
  std::map<StreamKey, Stream> streams_;
  // Every stream that holds a mapping, oldest first. It may also list streams that no longer hold
  // one.
  std::deque<StreamKey> mapped_;
  std::set<uint32_t> live_threads_;
  // `exits_` lists the streams of exited threads in order. A thread id can be reused, so
  // `exited_at_` has the time of each stream's latest exit.
  std::deque<std::pair<std::string, uint64_t>> exits_;
  std::map<std::string, uint64_t> exited_at_;
  uint64_t written_ = 0;
};

}  // namespace

std::shared_ptr<FileSink> make_sea_sink(const Settings& settings) {
  return std::make_shared<SeaSink>(settings);
}

}  // namespace collector
