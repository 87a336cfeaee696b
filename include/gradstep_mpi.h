/* gradstep-mpi: data-parallel training with sharded optimizer state.
 *
 * Every rank holds all the weights and a gradient from its own data. A step
 * averages the gradients, updates this rank's share of the weights, and gathers
 * the rest, so each of N ranks keeps 1/N of the state (ZeRO stage 1).
 *
 *   gradstep_mpi_create(&opt, gradstep_adamw(), MPI_COMM_WORLD);
 *   gradstep_set(gradstep_mpi_local(opt), "lr", 1e-3);
 *   gradstep_mpi_add_f32(opt, "fc1.weight", w, dw, count);
 *   for (...) { backward(); gradstep_mpi_step(opt); }
 *   gradstep_mpi_destroy(opt);
 *
 * The rules at the top of gradstep.h hold here too, and so do these.
 *
 * Local       A local function does not communicate, and its result is this
 *             rank's alone.
 * Collective  Every rank calls a collective function, and every rank gets the
 *             same status and sentence, whichever of them failed. It returns
 *             GRADSTEP_INVALID, having changed nothing, if the ranks differ in
 *             the function called, the algorithm, a setting, the groups, the
 *             tensors or their order, or which of them have a gradient.
 * Leaving     A rank that can't go on calls gradstep_mpi_destroy. The others'
 *             collective calls then return GRADSTEP_PEER_FAILED.
 * MPI errors  An error from MPI itself is GRADSTEP_PEER_FAILED on the ranks
 *             that see it. It may leave a step half done and other ranks
 *             waiting, and later collective calls fail at once: MPI_Abort.
 * Threads     MPI is called only from the thread that calls these functions.
 */
#ifndef GRADSTEP_MPI_H
#define GRADSTEP_MPI_H

#include <gradstep.h>
#include <mpi.h>

#if defined(_WIN32) && defined(GRADSTEP_MPI_BUILDING_DLL)
#define GRADSTEP_MPI_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define GRADSTEP_MPI_API __attribute__((visibility("default")))
#else
#define GRADSTEP_MPI_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The optimizer ------------------------------------------------------ */

typedef struct gradstep_mpi gradstep_mpi;

/* Collective. Makes an optimizer, yours until gradstep_mpi_destroy, with no
 * tensors and default settings, except that skip_nonfinite is on. MPI must be
 * running. The intracommunicator `comm` is duplicated and stays yours. On
 * failure (GRADSTEP_INVALID, GRADSTEP_NO_MEMORY) `*opt` is NULL. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status gradstep_mpi_create(
    gradstep_mpi **opt, const gradstep_algorithm *algorithm, MPI_Comm comm);

/* Collective. Waits until every rank has called it, then frees the optimizer
 * without touching your arrays. Call it before MPI_Finalize. NULL is allowed,
 * and does nothing. */
GRADSTEP_MPI_API void gradstep_mpi_destroy(gradstep_mpi *opt);

/* Local. The sentence for the last call on `opt` that did not return
 * GRADSTEP_OK, valid until the next such call; "" if there was none. With NULL,
 * the same for this thread's calls that had no optimizer. */
GRADSTEP_MPI_API const char *gradstep_mpi_error(const gradstep_mpi *opt);

/* Local. The plain optimizer that holds this rank's shards, which lives as
 * long as `opt`; NULL for NULL. Use it with gradstep.h for settings, recipes,
 * groups, threads and gradstep_grad_norm, and for the state of a shard by name.
 * Those calls are local, and their sentences are in gradstep_error. Don't
 * destroy it, give it peers or sparse rows, or pass it to a function that has a
 * counterpart below. */
GRADSTEP_MPI_API gradstep_optimizer *gradstep_mpi_local(gradstep_mpi *opt);

/* Collective. Does gradstep_step on the mean of the ranks' gradients, and
 * leaves the same weights on every rank. After GRADSTEP_NONFINITE or
 * GRADSTEP_SKIPPED, training can go on.
 *
 * The mean is formed in your gradient arrays, so a step uses them up, even a
 * skipped one: they hold zeros under zero_grad, and nothing of use otherwise.
 *
 * It is GRADSTEP_INVALID if two gradients overlap, or if weights differ
 * between ranks. They are compared in the first step after any were added or
 * bound, and after a load. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_step(gradstep_mpi *opt);

/* Collective. Copies rank 0's weights over every other rank's, for a model
 * that was initialised at random or read by one rank. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_broadcast(gradstep_mpi *opt);

/* Collective. gradstep_swap_average: every rank gets the whole average, and a
 * second call puts the weights back. It compares weights as a step does. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_swap_average(gradstep_mpi *opt);

/* Collective. gradstep_reset on every rank. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_reset(gradstep_mpi *opt);

/* ---- Tensors ------------------------------------------------------------ */

/* Local. As gradstep_add_f32 and the rest: pass the whole tensor, in the same
 * order on every rank. State is allocated for this rank's shard only, and for
 * a 16-bit gradient the shard's mean in f32 (GRADSTEP_NO_MEMORY). */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_add_f32(gradstep_mpi *opt, const char *name, float *weights,
                     float *gradient, size_t count);
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_add_f64(gradstep_mpi *opt, const char *name, double *weights,
                     double *gradient, size_t count);
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_add_bf16(gradstep_mpi *opt, const char *name, uint16_t *weights,
                      uint16_t *gradient, size_t count);
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_add_f16(gradstep_mpi *opt, const char *name, uint16_t *weights,
                     uint16_t *gradient, size_t count);

/* Local. The general form, as gradstep_add. `first` and `total` must be 0. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_add(gradstep_mpi *opt, const gradstep_tensor *whole);

/* Local. Points a tensor at other weights of the same type and count. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_bind_weights(gradstep_mpi *opt, const char *name, void *weights);

/* Local. Points a tensor at another gradient. With NULL, on every rank, it has
 * none: steps leave it alone and send nothing for it. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_bind_gradient(gradstep_mpi *opt, const char *name, void *gradient);

/* ---- Checkpoints -------------------------------------------------------- */

/* Collective. As gradstep_save and gradstep_load, in the same format: a file
 * loads on any number of ranks or in a plain optimizer, whichever saved it.
 * Only rank 0 uses `path`, and the other ranks' state passes through it a
 * bucket at a time. A save is GRADSTEP_INVALID if the ranks' step counts
 * differ. All ranks load or none does. A load leaves skip_nonfinite on if it
 * was. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_save(gradstep_mpi *opt, const char *path);
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_load(gradstep_mpi *opt, const char *path);

/* Collective. The same through rank 0's callback, to put a checkpoint inside a
 * file of your own. The other ranks may pass NULL. Loading reads exactly the
 * bytes that saving wrote. `context` stays yours. */
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status
gradstep_mpi_save_to(gradstep_mpi *opt, gradstep_writer *writer, void *context);
GRADSTEP_MPI_API GRADSTEP_CHECKED gradstep_status gradstep_mpi_load_from(
    gradstep_mpi *opt, gradstep_reader *reader, void *context);

#ifdef __cplusplus
}
#endif
#endif
