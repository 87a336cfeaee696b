/* The sharded step beside what a trainer would do without it: one MPI_Allreduce
 * of all the gradients, then the whole step on every rank. Prints Markdown.
 *
 * The comparison favours all-reduce. Its gradients lie end to end and go in one
 * call with no packing, its step divides by the ranks for free (grad_scale),
 * and unlike the sharded step it does not look for non-finite gradients. */
#include <gradstep_mpi.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int MAX_REPEATS = 201;
constexpr int WARM_UPS = 2;

typedef struct {
  const char *label;
  size_t tensors, count; /* `count` weights in each */
  int repeats;
} workload;

static const workload workloads[] = {
    {"1 Mi", 1, 1 << 20, MAX_REPEATS},
    {"64 Mi", 1, 64 << 20, 11},
    {"1,000 tensors of 1 Ki", 1000, 1 << 10, MAX_REPEATS},
};

typedef struct {
  float *weights, *gradient;
  gradstep_optimizer *plain; /* one of these two */
  gradstep_mpi *sharded;
  double seconds[MAX_REPEATS];
} contender;

static int rank, ranks;

static void require(int condition, const char *complaint) {
  if (condition)
    return;
  fprintf(stderr, "rank %d: %s\n", rank, complaint);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  exit(EXIT_FAILURE);
}

static void check(const contender *c, gradstep_status status) {
  require(status == GRADSTEP_OK, c->sharded ? gradstep_mpi_error(c->sharded)
                                            : gradstep_error(c->plain));
}

static void add_tensors(contender *c, const workload *w) {
  c->weights = calloc(w->tensors * w->count, sizeof(float));
  c->gradient = calloc(w->tensors * w->count, sizeof(float));
  require(c->weights && c->gradient, "out of memory");
  for (size_t i = 0; i < w->tensors; i++) {
    char name[40];
    snprintf(name, sizeof name, "layer%zu.weight", i);
    float *weights = c->weights + i * w->count;
    float *gradient = c->gradient + i * w->count;
    check(c, c->sharded ? gradstep_mpi_add_f32(c->sharded, name, weights,
                                               gradient, w->count)
                        : gradstep_add_f32(c->plain, name, weights, gradient,
                                           w->count));
  }
}

/* Stands in for the backward pass. Sums over the ranks are exact. */
static void fill_gradient(contender *c, int total, int step) {
  for (int i = 0; i < total; i++)
    c->gradient[i] = (float)(((i + 7 * step + 13 * rank) & 255) - 128) / 128;
}

/* The slowest rank's time. */
static double time_step(contender *c, int total, int step) {
  fill_gradient(c, total, step);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  gradstep_status status;
  if (c->sharded) {
    status = gradstep_mpi_step(c->sharded);
  } else {
    MPI_Allreduce(MPI_IN_PLACE, c->gradient, total, MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    status = gradstep_step(c->plain);
  }
  double seconds = MPI_Wtime() - start;
  check(c, status);
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/* Prints the median with its quartiles, and returns it. */
static double report(contender *c, int repeats) {
  qsort(c->seconds, (size_t)repeats, sizeof *c->seconds, ascending);
  const double *t = c->seconds;
  printf(" %.2f (%.2f to %.2f) |", 1e3 * t[repeats / 2], 1e3 * t[repeats / 4],
         1e3 * t[3 * repeats / 4]);
  return t[repeats / 2];
}

static void run(const workload *w) {
  int total = (int)(w->tensors * w->count);
  contender both[2] = {}, *full = &both[0], *shard = &both[1];
  check(full, gradstep_create(&full->plain, gradstep_adamw()));
  check(full, gradstep_set(full->plain, "grad_scale", 1.0 / ranks));
  gradstep_status status =
      gradstep_mpi_create(&shard->sharded, gradstep_adamw(), MPI_COMM_WORLD);
  require(status == GRADSTEP_OK, gradstep_mpi_error(nullptr));
  add_tensors(full, w);
  add_tensors(shard, w);

  for (int step = -WARM_UPS; step < w->repeats; step++)
    for (contender *c = both; c < both + 2; c++)
      c->seconds[step < 0 ? 0 : step] = time_step(c, total, step);

  for (int i = 0; i < total; i++) {
    float difference = full->weights[i] - shard->weights[i];
    require(difference < 1e-6f && difference > -1e-6f, "the results differ");
  }
  if (rank == 0) {
    printf("| %s |", w->label);
    double baseline = report(full, w->repeats);
    printf(" %.2fx |\n", baseline / report(shard, w->repeats));
  }

  gradstep_destroy(full->plain);
  gradstep_mpi_destroy(shard->sharded);
  for (contender *c = both; c < both + 2; c++) {
    free(c->weights);
    free(c->gradient);
  }
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0)
    printf("f32 AdamW on %d ranks (%s): median ms a step, with quartiles.\n\n"
           "| Weights | All-reduce and a full step | Sharded | Speed-up |\n"
           "|---|---:|---:|---:|\n",
           ranks, gradstep_isa());
  for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
    run(&workloads[i]);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
