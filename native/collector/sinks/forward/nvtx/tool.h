// The NVTX tool that the environment names, such as Nsight Systems. We make a client's handshake
// with it ourselves, so nothing of NVIDIA's is linked.
#pragma once

#include <string>

#include "nvtx_abi.h"

namespace collector::forward {

// The tool's functions. Any may be null, but those for domains, pushes and pops never are.
struct NvtxTool {
  nvtx::Handle (*create_domain)(const char*);
  nvtx::Handle (*register_string)(nvtx::Handle domain, const char*);
  int (*push)(nvtx::Handle domain, const nvtx::Attributes*);
  int (*pop)(nvtx::Handle domain);
  uint64_t (*start)(nvtx::Handle domain, const nvtx::Attributes*);
  void (*end)(nvtx::Handle domain, uint64_t range);
  void (*mark)(nvtx::Handle domain, const nvtx::Attributes*);
  void (*name_thread)(uint32_t tid, const char*);
  uint64_t (*register_schema)(nvtx::Handle domain, const nvtx::Schema*);
  int (*pop_with)(nvtx::Handle domain, const nvtx::Record*, size_t count);
  void (*submit_past)(nvtx::Handle domain, const nvtx::Record*, size_t count);
  uint64_t (*register_counter)(nvtx::Handle domain, const nvtx::CounterAttributes*);
  void (*sample)(nvtx::Handle domain, uint64_t counter, double);
};

// Returns the path in NVTX_INJECTION64_PATH, or null if there is none or it is our own collector's.
const char* named_nvtx_tool();

// Makes the handshake at the first call. Returns null if no tool is named, or after a warning if it
// cannot be used. The caller must not hold the Lock.
const NvtxTool* find_nvtx_tool();

}  // namespace collector::forward
