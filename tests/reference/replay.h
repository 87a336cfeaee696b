/* Replays a vector file against the library. */
#ifndef REPLAY_H
#define REPLAY_H

#include <gradstep.h>

typedef enum { BY_OPTIMIZER, BY_VTABLE } replay_route;

/* Runs every case, printing each array that is out of tolerance and then the
 * worst error. The test fails if there was one, or if any other check did. */
void replay_file(const char *path, gradstep_type type, replay_route route);

#endif
