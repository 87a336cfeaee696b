#include "kernels/types.h"

#include <string.h>

#include "kernels/kernels.h"
#include "platform/fpmode.h"

size_t gradstep_type_size(gradstep_type type) { return type_size(type); }

gradstep_status gradstep_convert(void *to, gradstep_type to_type,
                                 const void *from, gradstep_type from_type,
                                 size_t count) {
  TRY(check_array(nullptr, "the destination", to, to_type, count));
  TRY(check_array(nullptr, "the source", from, from_type, count));
  const bool with_f32 = to_type == GRADSTEP_F32 || from_type == GRADSTEP_F32;
  if (to_type != from_type &&
      (!with_f32 || compute_type(to_type) != compute_type(from_type)))
    return REFUSE(
        nullptr,
        "%s can't be converted to %s: only f32 to or from bf16 and f16",
        type_name(from_type), type_name(to_type));
  if (overlap(to, count * type_size(to_type), from,
              count * type_size(from_type)))
    return REFUSE(nullptr, "the source and the destination overlap");

  if (to_type != from_type) {
    const fp_mode callers = fp_enter();
    gradstep_kernels(GRADSTEP_F32)
        ->convert(to, to_type, from, from_type, count, false);
    fp_leave(callers);
  } else if (count) {
    memcpy(to, from, count * type_size(to_type));
  }
  return GRADSTEP_OK;
}
