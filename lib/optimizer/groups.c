/* Groups, and which tensors are in them. */
#include <stdlib.h>
#include <string.h>

#include "optimizer/optimizer.h"

gradstep_status gradstep_append_group(gradstep_optimizer *opt,
                                      struct groups *groups, const char *name,
                                      const struct settings *settings) {
  if (gradstep_ranges_owner(groups->names, name))
    return REFUSE(&opt->why, "there is already a group named " NAME, name);
  struct group **list =
      gradstep_grow(groups->list, &groups->capacity, groups->count + 1,
                    sizeof(struct group *));
  if (list)
    groups->list = list;
  const size_t name_size = strlen(name) + 1;
  struct group *group = list ? calloc(1, sizeof *group + name_size) : nullptr;
  if (!group)
    return OUT_OF_MEMORY(opt, "the group " NAME, name);
  const gradstep_status status = gradstep_adopt_settings(opt, group, settings);
  if (status) {
    free(group);
    return status;
  }
  memcpy(group->name, name, name_size);
  group->named = gradstep_range_of_name(group->name, group);
  gradstep_ranges_insert(&groups->names, &group->named);
  group->index = groups->count++;
  list[group->index] = group;
  return GRADSTEP_OK;
}

void gradstep_free_groups(struct groups *groups) {
  for (size_t i = 0; i < groups->count; i++)
    free(groups->list[i]);
  free(groups->list);
}

gradstep_status gradstep_find_group(gradstep_optimizer *opt, const char *name,
                                    struct group **group) {
  *group = opt->groups.list[0];
  if (!name)
    return GRADSTEP_OK;
  TRY(gradstep_check_name(&opt->why, "group", name));
  *group = gradstep_ranges_owner(opt->groups.names, name);
  return *group ? GRADSTEP_OK
                : REFUSE(&opt->why,
                         "there is no group named " NAME
                         ": gradstep_add_group makes one",
                         name);
}

gradstep_status gradstep_add_group(gradstep_optimizer *opt, const char *group) {
  TRY(check_optimizer(opt));
  TRY(gradstep_check_name(&opt->why, "group", group));
  return gradstep_append_group(opt, &opt->groups, group,
                               &opt->groups.list[0]->settings);
}

const char *gradstep_group_at(const gradstep_optimizer *opt, size_t index) {
  return opt && index < opt->groups.count - 1
             ? opt->groups.list[index + 1]->name
             : nullptr;
}

gradstep_status gradstep_assign(gradstep_optimizer *opt, const char *name,
                                const char *group_name) {
  TRY(check_unswapped(opt));
  struct tensor *tensor;
  struct group *group;
  TRY(gradstep_find_tensor(opt, name, &tensor));
  TRY(gradstep_find_group(opt, group_name, &group));
  struct state *state = &tensor->state;
  if (group->layout == state->group->layout) {
    state->group->tensor_count--;
    state->group = group;
    group->tensor_count++;
    return GRADSTEP_OK;
  }
  if (!state->start || state->steps)
    return REFUSE(&opt->why,
                  "the tensor " NAME
                  " already has state, and the move would change its size: "
                  "assign it before the first step",
                  name);
  struct state fresh;
  TRY(gradstep_create_state(opt, tensor, group, &fresh));
  gradstep_replace_state(opt, tensor, &fresh);
  return GRADSTEP_OK;
}
