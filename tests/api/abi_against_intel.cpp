// Compiles only if our declarations of ITT's ABI agree with Intel's header.
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#include <legacy/ittnotify.h>

#include <type_traits>

#include "itt_abi.h"

// Spells a type of either header in our terms.
template <class T, class = void>
struct Ours {
  using Type = T;
};
template <class T>
using OursT = typename Ours<T>::Type;
template <class T>
struct Ours<T, std::enable_if_t<std::is_enum_v<T>>> {
  static_assert(sizeof(T) == sizeof(int));
  using Type = int;
};
template <class T>
struct Ours<T*> {
  using Type = std::conditional_t<std::is_const_v<T>, const OursT<std::remove_const_t<T>>*,
                                  OursT<std::remove_const_t<T>>*>;
};
template <class Result, class... Arguments>
struct Ours<Result (*)(Arguments...)> {
  using Type = OursT<Result> (*)(OursT<Arguments>...);
};
template <class Result, class... Arguments>
struct Ours<Result (*)(Arguments..., ...)> {
  using Type = OursT<Result> (*)(OursT<Arguments>..., ...);
};

#define SPELLED(intel, ours) \
  template <>                \
  struct Ours<intel> {       \
    using Type = ours;       \
  }
SPELLED(unsigned long long, uint64_t);
SPELLED(__itt_id, IttId);
SPELLED(__itt_domain, IttDomain);
SPELLED(__itt_string_handle, IttString);
SPELLED(__itt_histogram, IttHistogram);
SPELLED(__itt_clock_info, IttClockInfo);
SPELLED(__itt_clock_domain, IttClockDomain);
SPELLED(___itt_counter, IttCounter);
SPELLED(__itt_track_group, IttTrackGroup);
SPELLED(__itt_track, IttTrack);

#define SAME_SIGNATURE(result, name, parameters) \
  static_assert(                                 \
      std::is_same_v<OursT<decltype(__itt_##name##_ptr__3_0)>, decltype(IttTable::name)>, #name);
ITT_ENTRY_POINTS(SAME_SIGNATURE)

#define SAME_FIELD(intel, theirs, field)                                    \
  static_assert(sizeof(intel) == sizeof(OursT<intel>) &&                    \
                offsetof(intel, theirs) == offsetof(OursT<intel>, field) && \
                sizeof(intel::theirs) == sizeof(OursT<intel>::field))
SAME_FIELD(__itt_id, d1, d1);
SAME_FIELD(__itt_id, d2, d2);
SAME_FIELD(__itt_id, d3, d3);
SAME_FIELD(__itt_domain, flags, flags);
SAME_FIELD(__itt_domain, nameA, name);
SAME_FIELD(__itt_domain, extra1, tag);
SAME_FIELD(__itt_domain, extra2, owner);
SAME_FIELD(__itt_domain, next, next);
SAME_FIELD(__itt_string_handle, strA, text);
SAME_FIELD(__itt_string_handle, extra1, tag);
SAME_FIELD(__itt_string_handle, extra2, owner);
SAME_FIELD(__itt_string_handle, next, next);
SAME_FIELD(__itt_histogram, domain, domain);
SAME_FIELD(__itt_histogram, nameA, name);
SAME_FIELD(__itt_histogram, x_type, x_type);
SAME_FIELD(__itt_histogram, y_type, y_type);
SAME_FIELD(__itt_histogram, extra1, tag);
SAME_FIELD(__itt_histogram, extra2, owner);
SAME_FIELD(__itt_clock_info, clock_freq, frequency);
SAME_FIELD(__itt_clock_info, clock_base, base);

#define SAME(intel, ours) static_assert(uint64_t(intel) == uint64_t(ours))
SAME(__itt_timestamp_none, ITT_TIMESTAMP_NONE);
SAME(__itt_scope_global, ITT_SCOPE_GLOBAL);
SAME(__itt_scope_track_group, ITT_SCOPE_PROCESS);
SAME(__itt_scope_track, ITT_SCOPE_THREAD);
SAME(__itt_scope_task, ITT_SCOPE_TASK);
SAME(__itt_scope_marker, ITT_SCOPE_MARKER);
SAME(__itt_metadata_unknown, ITT_TYPE_UNKNOWN);
SAME(__itt_metadata_u64, ITT_TYPE_U64);
SAME(__itt_metadata_s64, ITT_TYPE_S64);
SAME(__itt_metadata_u32, ITT_TYPE_U32);
SAME(__itt_metadata_s32, ITT_TYPE_S32);
SAME(__itt_metadata_u16, ITT_TYPE_U16);
SAME(__itt_metadata_s16, ITT_TYPE_S16);
SAME(__itt_metadata_float, ITT_TYPE_FLOAT);
SAME(__itt_metadata_double, ITT_TYPE_DOUBLE);
SAME(__itt_relation_is_dependent_on, ITT_RELATION_DEPENDENT_ON);
SAME(__itt_relation_is_sibling_of, ITT_RELATION_SIBLING_OF);
SAME(__itt_relation_is_parent_of, ITT_RELATION_PARENT_OF);
SAME(__itt_relation_is_continuation_of, ITT_RELATION_CONTINUATION_OF);
SAME(__itt_relation_is_child_of, ITT_RELATION_CHILD_OF);
SAME(__itt_relation_is_continued_by, ITT_RELATION_CONTINUED_BY);
SAME(__itt_relation_is_predecessor_to, ITT_RELATION_PREDECESSOR_TO);
SAME(__itt_collection_scope_host, ITT_COLLECTION_HOST);
SAME(__itt_collection_scope_offload, ITT_COLLECTION_OFFLOAD);
