/* A module with its own copy of Intel's static part. */

#include <ittnotify.h>

static void read_clock(__itt_clock_info* info, void* data) { info->clock_freq = 1000; }

void work(void) {
  /* These four are made before the handshake, so they are the static part's own. */
  __itt_domain* domain = __itt_domain_create("plugin");
  __itt_string_handle* name = __itt_string_handle_create("work");
  __itt_counter counter = __itt_counter_create("calls", "plugin");
  __itt_histogram* sizes =
      __itt_histogram_create(domain, "sizes", __itt_metadata_u64, __itt_metadata_u64);
  unsigned long long values[] = {3, 4};

  __itt_task_begin(domain, __itt_null, __itt_null, name);
  __itt_counter_inc(counter);
  __itt_histogram_submit(sizes, 2, values, values);
  __itt_clock_domain_create(read_clock, 0);
  __itt_task_end(domain);
}

/* The frame is named by a handle from before the handshake. */
void submit_frame(void) {
  __itt_domain* domain = __itt_domain_create("plugin");
  __itt_id id = {1, 2, (unsigned long long)__itt_string_handle_create("early")};
  __itt_frame_submit_v3(domain, &id, 100, 200);
}

/* The call that triggers the handshake reaches the collector without its variadic arguments. */
void format_first(void) {
  __itt_domain* domain = __itt_domain_create("plugin");
  __itt_string_handle* format = __itt_string_handle_create("%s %s %s %s %s %s");
  __itt_formatted_metadata_add(domain, format, "a", "b", "c", "d", "e", "f");
}
