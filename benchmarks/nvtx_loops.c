/* NVTX's pushes and pops, in the pattern of `task_pairs` in loops.c. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

enum { NAMES = 64, NAME_SIZE = 24 };

static char names[NAMES][NAME_SIZE];

void range_pairs(int are_registered, long turns) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("benchmark");
  nvtxEventAttributes_t events[NAMES];
  for (int i = 0; i < NAMES; ++i) {
    snprintf(names[i], NAME_SIZE, "aten::op_%07d", i);
    events[i] = (nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    events[i].messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    events[i].message.registered = nvtxDomainRegisterStringA(domain, names[i]);
  }
  for (long turn = 0; turn < turns && are_registered; turn += 2) {
    nvtxDomainRangePushEx(domain, &events[turn % NAMES]);
    nvtxDomainRangePushEx(domain, &events[(turn + 1) % NAMES]);
    nvtxDomainRangePop(domain);
    nvtxDomainRangePop(domain);
  }
  for (long turn = 0; turn < turns && !are_registered; turn += 2) {
    nvtxRangePushA(names[turn % NAMES]);
    nvtxRangePushA(names[(turn + 1) % NAMES]);
    nvtxRangePop();
    nvtxRangePop();
  }
}
